#include "base/error.h"

#include <system_error>

namespace provost {
namespace {

std::string explain(int code, std::string_view action, std::string_view object) {
  std::string message = "cannot ";
  message += action;
  if (!object.empty()) {
    message += ' ';
    message += object;
  }
  return message + ": " + std::generic_category().message(code);
}

}  // namespace

SystemError::SystemError(int code, std::string_view action, std::string_view object)
    : Error(explain(code, action, object)), code_(code) {}

}  // namespace provost
