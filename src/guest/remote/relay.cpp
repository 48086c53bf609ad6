#include "execution/providers/ferry/ferry.h"
#include "guest/door.h"
#include "guest/remote/programs.h"

namespace provost {
namespace {

constexpr Duration beat_interval = std::chrono::seconds(20);
constexpr Duration longest_silence = std::chrono::seconds(90);

// A byte at a time, since frames follow.
std::string read_key(int input) {
  std::string key;
  for (char next = 0; key.size() < 200 && read_some(input, {&next, 1}) == 1 && next != '\n';) {
    key += next;
  }
  return key;
}

}  // namespace

void relay(Descriptor input, Descriptor output) {
  using Clock = std::chrono::steady_clock;
  const std::string key = read_key(input.get());
  if (key.empty()) {
    return;
  }
  Ferry ferry(Ferry::End::relay, {std::move(input), std::move(output)}, knock_at_door(key));
  for (auto next_beat = Clock::now() + beat_interval;
       ferry.turn() && Clock::now() < ferry.last_heard() + longest_silence;) {
    if (Clock::now() >= next_beat) {
      ferry.beat();
      next_beat = Clock::now() + beat_interval;
    }
    wait_readable(ferry.descriptor(),
                  std::chrono::ceil<Duration>(std::max(next_beat - Clock::now(), {})));
  }
}

}  // namespace provost
