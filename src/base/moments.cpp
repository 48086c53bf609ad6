#include "base/moments.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t size_of_date = 10;
constexpr std::size_t size_of_offset = 6;
constexpr Time latest_moment = std::chrono::sys_days(std::chrono::year(9000) / 1 / 1);

std::optional<Time> parse_with_offset(std::string_view text) {
  if (text.size() == size_of_date) {
    return parse_time(std::string(text) + "T00:00:00Z");
  }
  if (text.ends_with('Z') || text.size() < size_of_date + size_of_offset) {
    return parse_time(text);
  }
  const std::string_view offset = text.substr(text.size() - size_of_offset);
  const auto hours = parse_number<std::uint8_t>(offset.substr(1, 2));
  const auto minutes = parse_number<std::uint8_t>(offset.substr(4));
  const auto local = parse_time(std::string(text.substr(0, text.size() - size_of_offset)) + "Z");
  if (!local || !hours || !minutes || *hours > 23 || *minutes > 59 || offset[3] != ':' ||
      (offset[0] != '+' && offset[0] != '-')) {
    return std::nullopt;
  }
  const auto ahead = std::chrono::hours(*hours) + std::chrono::minutes(*minutes);
  return offset[0] == '+' ? *local - ahead : *local + ahead;
}

std::optional<Time> parse_time_ago(std::string_view text, Time present) {
  try {
    const Duration ago = parse_duration(text);
    return ago > std::chrono::floor<Duration>(present.time_since_epoch()) ? Time() : present - ago;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool is_relative_moment(std::string_view text) {
  return text.find('-') == std::string_view::npos;
}

Time parse_moment(std::string_view text, Time present) {
  const std::optional<Time> time =
      is_relative_moment(text) ? parse_time_ago(text, present) : parse_with_offset(text);
  if (!time || *time < Time() || *time >= latest_moment) {
    throw Error(ErrorKind::invalid,
                in_backticks(text) +
                    " is no time; write how long ago, as in 24h, or a time since 1970, as in "
                    "2026-01-31 or 2026-01-31T09:30:00Z");
  }
  return *time;
}

}  // namespace provost
