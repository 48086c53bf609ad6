#include "verifier/settling.h"

#include <algorithm>

#include "verifier/wording.h"

namespace provost {
namespace {

constexpr Duration first_interval(100);
constexpr Duration longest_interval = std::chrono::seconds(2);

// Whether it holds.
bool take_reading(const std::function<Reading()>& read, Judgement& judgement) {
  try {
    Reading reading = read();
    judgement.evidence = Evidence{.content_hash = std::move(reading.content_hash)};
    judgement.conclude(reading.holds ? CheckStatus::passed : CheckStatus::failed,
                       brief(reading.detail, 600));
  } catch (const Error& error) {
    judgement.evidence.reset();
    judgement.conclude(CheckStatus::inconclusive, brief(error.what(), 600));
  }
  return judgement.result.status == CheckStatus::passed;
}

}  // namespace

void judge_by_reading(const std::function<Reading()>& read, Duration settle, Duration lasting,
                      World& world, Judgement& judgement) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point last_start = Clock::now() + settle;
  Clock::time_point good_from = Clock::time_point::max();
  for (Duration interval = first_interval;; interval = std::min(2 * interval, longest_interval)) {
    const Clock::time_point asked_at = Clock::now();
    const bool holds = take_reading(read, judgement);
    good_from = holds ? std::min(good_from, asked_at) : Clock::time_point::max();
    const Clock::time_point due = holds ? good_from + lasting : last_start;
    if (asked_at >= due) {
      return;
    }
    const auto left = std::chrono::ceil<Duration>(due - Clock::now());
    if (!world.pause(std::clamp(left, Duration(), interval))) {
      throw Error("the operation was interrupted");
    }
  }
}

}  // namespace provost
