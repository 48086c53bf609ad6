#include "insight/metrics/tallies.h"

#include <gmock/gmock.h>

#include "support/scratch_control.h"
#include "support/seeded_property.h"

namespace provost::metrics {
namespace {

using std::chrono::minutes;

Time some_midnight() {
  return parse_time("2026-03-01T00:00:00Z").value();
}

Figures with(std::string_view name, std::int64_t amount) {
  Figures figures;
  figures.add(name, amount);
  return figures;
}

class Tallies : public testing::Test {
 protected:
  void take(const std::vector<Booking>& bookings, const std::string& tenant = "one") {
    control_.write([&](Transaction& transaction) { book(transaction, tenant, bookings); });
  }

  Figures between(Time since, Time until, const Selection& selection = {"one"}) {
    Snapshot snapshot = control_->database.read();
    return figures_between(snapshot, selection, since, until);
  }

  std::map<Facets, Figures> of_all_time() {
    Snapshot snapshot = control_->database.read();
    return figures_of_all_time(snapshot, "one");
  }

  ScratchControl control_;
  Time start_ = some_midnight();
};

TEST_F(Tallies, AnyWindowHasExactlyWhatWasBookedInIt) {
  // Many lie on, just before or just after the start of a minute, an hour or a day.
  const auto moment = [&](std::int64_t number) {
    const std::array steps{minutes(1), minutes(60), minutes(24 * 60), minutes(37)};
    return start_ + (steps.at(number % 4) * (number / 4 % 5)) +
           std::chrono::microseconds((number / 20 % 3) - 1) + (minutes(61) * (number / 60));
  };
  std::vector<Booking> bookings;
  for (std::int64_t number = 0; number < 240; ++number) {
    bookings.push_back({"op:" + std::to_string(number), Booking::Mode::replace, moment(number),
                        Facets{number % 3 == 0 ? "night" : "", number % 7 == 0 ? "high" : "low"},
                        with("n", number + 1)});
  }
  take(bookings);
  take(bookings, "two");
  expect_for_seeded_cases([&] {
    const Time one = moment(*rc::gen::resize(100, rc::gen::inRange(0, 240)));
    const Time other = moment(*rc::gen::resize(100, rc::gen::inRange(0, 240)));
    const auto [since, until] = std::minmax(one, other);
    Selection selection{"one"};
    if (*rc::gen::arbitrary<bool>()) {
      selection.task_set = "night";
    }
    if (*rc::gen::arbitrary<bool>()) {
      selection.risk = "low";
    }
    std::int64_t sum = 0;
    for (const Booking& booking : bookings) {
      const Facets& own = booking.facets;
      const bool fits = selection.task_set.value_or(own.task_set) == own.task_set &&
                        selection.risk.value_or(own.risk) == own.risk;
      sum += fits && booking.at >= since && booking.at < until ? booking.figures["n"] : 0;
    }
    RC_ASSERT(between(since, until, selection)["n"] == sum);
  });
}

TEST_F(Tallies, ACorrectionIsTakenBackFromItsWindowButNotFromACounter) {
  Figures first = with(figure::verified, 1);
  first.add(figure::unresolved);
  take({{"op:a", Booking::Mode::replace, start_, {}, first}});
  take({{"op:a", Booking::Mode::replace, start_ + minutes(9), {}, with(figure::failed, 1)}});
  EXPECT_EQ(between(start_, start_ + minutes(1)), with(figure::failed, 1));
  const Figures counters = of_all_time().at({});
  EXPECT_EQ(counters[figure::verified], 1);
  EXPECT_EQ(counters[figure::unresolved], 0);
}

TEST_F(Tallies, OfARunningTotalOnlyWhatIsNewCounts) {
  for (const auto& [minute, total] : {std::pair{0, 10}, {60, 25}, {60, 30}, {120, 28}}) {
    take({{"use:a", Booking::Mode::reach, start_ + minutes(minute), {}, with("n", total)}});
  }
  EXPECT_EQ(between(start_, start_ + minutes(60))["n"], 10);
  EXPECT_EQ(between(start_ + minutes(60), start_ + minutes(999))["n"], 20);
}

TEST_F(Tallies, NamesThatAgentsChooseAreBoundedAndNoneIsLost) {
  std::vector<Booking> bookings;
  for (int number = 0; number < 150; ++number) {
    const std::string name = std::to_string(number);
    Figures figures;
    figures.add(figure::blocked, name + "\n.test", 2);
    bookings.push_back({"op:" + name, Booking::Mode::replace, start_, {name}, figures});
  }
  take(bookings);
  const Figures figures = between(start_, start_ + minutes(1));
  EXPECT_EQ(figures.total(figure::blocked), 300);
  EXPECT_EQ(figures.family(figure::blocked).size(), 101);
  EXPECT_EQ(of_all_time().size(), 101);
  EXPECT_EQ(between(start_, start_ + minutes(1), {"one", "99"}).total(figure::blocked), 2);
}

}  // namespace
}  // namespace provost::metrics
