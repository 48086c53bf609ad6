// Server-sent events, read from a stream that has ended.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace provost {

struct EventStream {
  std::vector<std::string> messages;  // the data of each whole event of the type "message"
  std::string last_id;                // from which the stream can be resumed
  std::optional<Duration> retry;      // how long to wait before that
};

EventStream parse_event_stream(std::string_view text);

}  // namespace provost
