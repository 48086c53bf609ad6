#include "harness/in_flight.h"

#include <future>

#include <gmock/gmock.h>

namespace provost {
namespace {

class InFlightTest : public testing::Test {
 protected:
  InFlight in_flight_;

  std::shared_ptr<LiveOperation> add(const std::string& id, const std::string& environment_id,
                                     Presence presence) {
    auto live = std::make_shared<LiveOperation>(id, "run");
    in_flight_.add("shop", live, environment_id);
    std::async(std::launch::async, [&] { in_flight_.note("shop", id, presence); }).get();
    return live;
  }
};

TEST_F(InFlightTest, ClosingSparesACommandOnlyWhileItIsRooted) {
  const auto rooted = add("rooted", "env_1", Presence::rooted);
  const auto other = add("other", "", Presence::outside);
  in_flight_.close();
  EXPECT_TRUE(other->interrupts().cancelled());
  EXPECT_FALSE(rooted->interrupts().cancelled());
  in_flight_.note("shop", "rooted", Presence::inside);
  EXPECT_TRUE(rooted->interrupts().cancelled());
}

TEST_F(InFlightTest, NamesTheOperationsOfOneEnvironmentButNotTheCallersOwn) {
  add("here", "env_1", Presence::inside);
  add("elsewhere", "env_2", Presence::inside);
  add("own", "env_1", Presence::outside);
  in_flight_.note("shop", "own", Presence::outside);
  EXPECT_THAT(in_flight_.naming("shop", "env_1"), testing::ElementsAre("here"));
  EXPECT_THAT(in_flight_.naming("bank", "env_1"), testing::IsEmpty());
}

}  // namespace
}  // namespace provost
