// Policy's refusal to give a living environment the authority that was asked for.
#pragma once

#include <string>

#include "base/error.h"

namespace provost {

class Denial : public Error {
 public:
  Denial(const std::string& message, std::string rule_id)
      : Error(ErrorKind::forbidden, message), rule_id_(std::move(rule_id)) {}

  const std::string& rule_id() const { return rule_id_; }

 private:
  std::string rule_id_;
};

}  // namespace provost
