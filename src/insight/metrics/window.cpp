#include "insight/metrics/window.h"

#include <array>

#include "base/error.h"
#include "base/moments.h"
#include "base/units.h"
#include "contract/validation.h"

namespace provost::metrics {
namespace {

constexpr std::int64_t usual_most_steps = 100;
constexpr std::int64_t most_steps = 1000;
constexpr Duration one_minute = std::chrono::minutes(1);
constexpr Duration one_day = std::chrono::days(1);

auto naming(std::string_view key, const auto& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    refuse_input("`" + std::string(key) + "`: " + error.what());
  }
}

Duration fitting_step(Duration length) {
  for (const int minutes : {1, 5, 15, 60, 6 * 60}) {
    if (length <= usual_most_steps * minutes * one_minute) {
      return minutes * one_minute;
    }
  }
  return ((length / (usual_most_steps * one_day)) + 1) * one_day;
}

}  // namespace

ReportWindow ReportWindow::parse(const std::optional<std::string>& since,
                                 const std::optional<std::string>& until,
                                 const std::optional<std::string>& step, Time present) {
  // Whole minutes are summed ahead, so an end that nobody has fixed is put on one.
  ReportWindow window{.until = std::chrono::floor<std::chrono::minutes>(present) + one_minute};
  if (until) {
    window.until = naming("until", [&] { return parse_moment(*until, present); });
  }
  window.since = since ? naming("since", [&] { return parse_moment(*since, present); })
                       : std::max(window.until - one_day, Time());
  if (since && is_relative_moment(*since) && present - window.since >= std::chrono::hours(1)) {
    window.since = std::chrono::floor<std::chrono::minutes>(window.since);
  }
  if (window.since >= window.until) {
    refuse_input("`since` must be before `until`, which is " + format_time(window.until));
  }
  const auto length = std::chrono::ceil<Duration>(window.until - window.since);
  window.step = step ? naming("step", [&] { return parse_duration(*step); }) : fitting_step(length);
  if (window.step < one_minute || window.step % one_minute != Duration::zero() ||
      window.step > 100'000 * one_day || length / window.step > most_steps) {
    refuse_input("`step` must be whole minutes, and divide the window into at most " +
                 std::to_string(most_steps) + " parts");
  }
  return window;
}

std::vector<Time> ReportWindow::boundaries() const {
  std::vector<Time> all{since};
  for (Time next = since - (since.time_since_epoch() % step) + step; next < until; next += step) {
    all.push_back(next);
  }
  all.push_back(until);
  return all;
}

}  // namespace provost::metrics
