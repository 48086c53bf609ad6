#include "harness/living/device_slots.h"

#include <gmock/gmock.h>

#include "support/error_from.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Devices : public testing::Test {
 public:
  OperatorSettings settings{.devices = {{"gpu", {{"/a", "/control"}, {"/b", "/control"}}},
                                        {"shared", {{"/kvm"}, {"/kvm"}}}}};
  DeviceSlots slots{[this] { return std::make_shared<const OperatorSettings>(settings); }};

  std::string refusal(const std::vector<std::string>& kinds) {
    return error_from([&] { slots.take("refused", kinds); }, ErrorKind::unavailable);
  }
};

TEST_F(Devices, SlotsThatShareFilesAreCountedApart) {
  EXPECT_THAT(slots.take("one", {"gpu", "shared"}), ElementsAre("/a", "/control", "/kvm"));
  EXPECT_THAT(slots.take("two", {"gpu", "shared"}), ElementsAre("/b", "/control", "/kvm"));
  EXPECT_THAT(refusal({"shared"}), HasSubstr("`shared` has 0 free slots of 2"));
  slots.release("two");
  EXPECT_THAT(slots.take("three", {"gpu"}), ElementsAre("/b", "/control"));
}

TEST_F(Devices, ARefusalTakesNothingAndAskingAgainTakesNoMore) {
  EXPECT_EQ(slots.take("one", {"shared"}), slots.take("one", {"shared"}));
  EXPECT_THAT(refusal({"gpu", "shared", "shared"}), HasSubstr("has 1 free slot of 2"));
  EXPECT_THAT(slots.take("two", {"gpu", "gpu"}), ElementsAre("/a", "/control", "/b"));
}

TEST_F(Devices, AHolderKeepsItsDeviceWhenTheConfigIsReordered) {
  slots.restore("one", {"gpu"}, {"/a", "/control"});
  settings.devices["gpu"] = {{"/c", "/control"}, {"/a", "/control"}};
  EXPECT_THAT(slots.take("two", {"gpu"}), ElementsAre("/c", "/control"));
  EXPECT_THAT(refusal({"gpu"}), HasSubstr("0 free slots"));
}

}  // namespace
}  // namespace provost
