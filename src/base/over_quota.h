// A refusal by one of the operator's quotas. Nothing has been run or recorded.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"

namespace provost {

class OverQuota : public Error {
 public:
  OverQuota(std::string quota, const std::string& message,
            std::optional<std::chrono::seconds> retry_after = std::nullopt)
      : Error(ErrorKind::unavailable, message),
        quota_(std::move(quota)),
        retry_after_(retry_after) {}

  // Its key in config.yaml.
  const std::string& quota() const { return quota_; }
  // Absent if waiting alone does not help.
  std::optional<std::chrono::seconds> retry_after() const { return retry_after_; }

 private:
  std::string quota_;
  std::optional<std::chrono::seconds> retry_after_;
};

}  // namespace provost
