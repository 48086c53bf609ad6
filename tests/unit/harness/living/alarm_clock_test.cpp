#include "harness/living/alarm_clock.h"

#include <atomic>
#include <future>
#include <latch>

#include <gmock/gmock.h>

namespace provost {
namespace {

TEST(AlarmClock, TheEarlierAlarmStaysAndACancelledOneDoesNotRing) {
  std::promise<std::string> rung;
  AlarmClock clock;
  clock.set("cancelled", now());
  clock.cancel("cancelled");
  clock.set("kept", now() + std::chrono::hours(1));
  clock.set("kept", now() + Duration(5));
  clock.set("kept", now() + std::chrono::hours(2));
  clock.start([&](const std::string& key) { rung.set_value(key); });
  EXPECT_EQ(rung.get_future().get(), "kept");
}

TEST(AlarmClock, ManyThatAreDueAllRingAFewAtATime) {
  constexpr int count = 200;
  std::latch rung(count);
  std::atomic<std::size_t> ringing = 0;
  std::atomic<bool> were_too_many = false;
  AlarmClock clock;
  for (int key = 0; key < count; ++key) {
    clock.set(std::to_string(key), now());
  }
  clock.start([&](const std::string&) {
    if (++ringing > AlarmClock::most_ringing) {
      were_too_many = true;
    }
    std::this_thread::yield();
    --ringing;
    rung.count_down();
  });
  rung.wait();
  EXPECT_FALSE(were_too_many);
}

}  // namespace
}  // namespace provost
