// Reads another system until a check holds, or its time is over.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "verifier/judgement.h"

namespace provost {

struct Reading {
  bool holds = false;
  std::string detail;
  std::string content_hash;  // of what was read
};

// The check passes once it has held for `lasting` without a break, and that must begin within
// `settle`. `read` throws if the truth cannot be read. The last reading decides.
void judge_by_reading(const std::function<Reading()>& read, Duration settle, Duration lasting,
                      World& world, Judgement& judgement);

}  // namespace provost
