#include "verifier/wording.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t most_listed = 5;

// The name that a Boundary has for the limit; empty if the reason is none.
std::string_view limit_name(EndReason reason) {
  switch (reason) {
    case EndReason::timeout:
      return "time";
    case EndReason::memory_limit:
      return "memory";
    case EndReason::disk_limit:
      return "disk";
    case EndReason::pids_limit:
      return "pids";
    case EndReason::output_limit:
      return "output";
    default:
      return "";
  }
}

}  // namespace

std::string brief(std::string_view text, std::size_t size) {
  std::string line(utf8_prefix(text, size + 4));
  std::ranges::replace(line, '\n', ' ');
  return abbreviate(printable(line), size);
}

std::string quote(std::string_view text) {
  return "`" + brief(text) + "`";
}

std::string list_some(const std::vector<std::string>& items) {
  std::vector<std::string> shown;
  for (const std::string& item : std::span(items).first(std::min(items.size(), most_listed))) {
    shown.push_back(brief(item));
  }
  const std::size_t more = items.size() - shown.size();
  return join(shown, ", ") + (more > 0 ? " and " + std::to_string(more) + " more" : "");
}

std::string describe_ending_within(const Ending& ending, const std::optional<Boundary>& boundary,
                                   std::optional<Duration> timeout) {
  std::string text = describe_ending(ending);
  const bool timed_out = ending.reason == EndReason::timeout;
  if (timed_out && timeout) {
    return text + " after " + format_duration(*timeout);
  }
  if (boundary) {
    const auto limit = std::ranges::find(boundary->limits, limit_name(ending.reason), &Limit::name);
    if (limit != boundary->limits.end()) {
      return text + (timed_out ? " after " + limit->value : " (" + limit->value + ")");
    }
  }
  return text;
}

}  // namespace provost
