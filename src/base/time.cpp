#include "base/time.h"

#include <array>
#include <ctime>

namespace provost {

Time now() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
}

std::string format_time(Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t stamp = seconds.time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&stamp, &parts);
  std::array<char, 40> text{};
  const std::size_t size = std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S.", &parts);
  const std::string fraction = std::to_string(1'000'000 + (time - seconds).count());
  return std::string(text.data(), size) + fraction.substr(1) + 'Z';
}

std::optional<Time> parse_time(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* end = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (end == nullptr) {
    return std::nullopt;
  }
  const int day = parts.tm_mday;
  Time time{std::chrono::seconds(timegm(&parts))};
  // strptime also takes spaces, single digits and the 31st of February.
  constexpr std::size_t size_in_full = 19;
  if (parts.tm_mday != day || end != terminated.c_str() + size_in_full ||
      text.find(' ') != std::string_view::npos) {
    return std::nullopt;
  }
  if (*end == '.') {
    ++end;
    for (int scale = 100'000; *end >= '0' && *end <= '9'; scale /= 10, ++end) {
      time += std::chrono::microseconds((*end - '0') * scale);
    }
  }
  if (text.substr(end - terminated.c_str()) != "Z") {
    return std::nullopt;
  }
  return time;
}

}  // namespace provost
