#include "control/packages/look_alikes.h"

#include <gtest/gtest.h>

namespace provost {
namespace {

TEST(LookAlikes, AreOneSlipAway) {
  for (const char* name :
       {"lodahs", "lodas", "loddash", "1odash", "lo-dash", "lodashs", "Lodash"}) {
    EXPECT_EQ(find_look_alike(Ecosystem::npm, name, {}), "lodash") << name;
  }
  EXPECT_EQ(find_look_alike(Ecosystem::npm, "crossenv", {}), "cross-env");
  EXPECT_EQ(find_look_alike(Ecosystem::npm, "@typse/node", {}), "@types/node");
  EXPECT_EQ(find_look_alike(Ecosystem::pip, "nmupy", {}), "numpy");
  EXPECT_EQ(find_look_alike(Ecosystem::go, "code.test/tools", {"code.test/tool"}),
            "code.test/tool");
}

TEST(LookAlikes, LeaveHonestNeighboursAlone) {
  for (const char* name :
       {"lodash", "lodash-es", "preact", "gaxios", "mquery", "color", "@types/code", "", "a"}) {
    EXPECT_EQ(find_look_alike(Ecosystem::npm, name, {}), std::nullopt) << name;
  }
  EXPECT_EQ(find_look_alike(Ecosystem::pip, "grequests", {}), std::nullopt);
  EXPECT_EQ(find_look_alike(Ecosystem::npm, "lodahs", {"lodahs"}), std::nullopt);
}

}  // namespace
}  // namespace provost
