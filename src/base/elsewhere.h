// What a request is about is another replica's. Nothing has been run, so the API can pass the
// request on to that one.
#pragma once

#include <string>
#include <utility>

#include "base/error.h"

namespace provost {

class Elsewhere : public Error {
 public:
  Elsewhere(std::string replica_id, const std::string& message)
      : Error(ErrorKind::unavailable, message), replica_id_(std::move(replica_id)) {}

  // This replica's own id while it is still taking the thing over.
  const std::string& replica_id() const { return replica_id_; }

 private:
  std::string replica_id_;
};

}  // namespace provost
