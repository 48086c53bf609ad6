// One request's way to a driver, and the frames of its answer.
#pragma once

#include <chrono>
#include <string>

#include "execution/channels/screen/driver.h"

namespace provost {

using ScreenClock = std::chrono::steady_clock;

// A request as it travels within the environment: one line of JSON.
struct PendingRequest {
  ScreenRequest request;
  std::int64_t asked_at = 0;  // on ScreenClock; its timeout counts from there

  static void describe(auto& self, auto& field) {
    field("request", self.request);
    field("asked_at", self.asked_at);
  }
};

// Up to the first line feed. The writer must send nothing more before it has an answer.
std::string read_request_line(int descriptor);

// Writes the answer to `output`, without an `end`, and returns the exit code.
int answer_request(ScreenDriver& driver, PendingRequest pending, int output, int departure);

}  // namespace provost
