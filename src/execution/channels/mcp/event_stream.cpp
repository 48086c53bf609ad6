#include "execution/channels/mcp/event_stream.h"

#include "base/numbers.h"
#include "base/text.h"

namespace provost {
namespace {

struct PendingEvent {
  std::string type;
  std::string data;
  std::optional<std::string> id;
};

void read_event_field(std::string_view line, PendingEvent& event, EventStream& stream) {
  const std::string_view name = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(line.size(), name.size() + 1));
  value.remove_prefix(value.starts_with(' ') ? 1 : 0);
  if (name == "data") {
    event.data.append(value).append("\n");
  } else if (name == "event") {
    event.type = value;
  } else if (name == "id") {
    event.id = value;
  } else if (const auto wait = parse_number<std::uint32_t>(value); wait && name == "retry") {
    stream.retry = Duration(*wait);
  }
}

}  // namespace

EventStream parse_event_stream(std::string_view text) {
  EventStream stream;
  PendingEvent event;
  text = without_bom(text);
  for (auto end = text.find_first_of("\r\n"); end != std::string_view::npos;
       end = text.find_first_of("\r\n")) {
    const std::string_view line = text.substr(0, end);
    text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
    if (!line.empty()) {
      read_event_field(line, event, stream);
      continue;
    }
    if (event.id) {
      stream.last_id = *event.id;
    }
    if (!trim(event.data).empty() && (event.type.empty() || event.type == "message")) {
      event.data.pop_back();
      stream.messages.push_back(std::move(event.data));
    }
    event = {};
  }
  return stream;
}

}  // namespace provost
