#pragma once

#include <string>

#include "base/error.h"

namespace provost {

// The message of the Error of this kind that `call` throws, or else a note of what happened.
std::string error_from(const auto& call, ErrorKind kind = ErrorKind::invalid) {
  try {
    call();
  } catch (const Error& error) {
    return error.kind() == kind ? error.what() : "(an error of another kind)";
  }
  return "(no error)";
}

}  // namespace provost
