#include "control/capabilities/grading.h"

#include <gtest/gtest.h>

namespace provost {
namespace {

TEST(Grading, EachFactorAloneCanChangeTheGrade) {
  const Capability usual{.risk = Risk::medium};
  EXPECT_EQ(grade(usual, Role::agent), Risk::medium);
  std::vector<Capability> changed(3, usual);
  changed[0].sensitivity = Sensitivity::confidential;
  changed[1].reversible = false;
  changed[2].environment = Tier::production;
  for (const Capability& capability : changed) {
    EXPECT_EQ(grade(capability, Role::agent), Risk::high);
    EXPECT_EQ(grade(capability, Role::admin), Risk::medium);
    EXPECT_EQ(worst_grade(capability), Risk::high);
  }
}

TEST(Grading, RestrictedDataAloneRaisesItForEverybody) {
  EXPECT_EQ(grade({.risk = Risk::low, .sensitivity = Sensitivity::confidential}, Role::owner),
            Risk::low);
  EXPECT_EQ(grade({.risk = Risk::low, .sensitivity = Sensitivity::restricted}, Role::owner),
            Risk::medium);
}

TEST(Grading, AReadIsGradedOnlyByItsDataAndItsCaller) {
  Capability capability{.risk = Risk::low, .environment = Tier::production, .reversible = false};
  EXPECT_EQ(grade(capability, Role::agent), Risk::medium);
  capability.read_only = true;
  EXPECT_EQ(grade(capability, Role::agent), Risk::low);
  capability.sensitivity = Sensitivity::confidential;
  EXPECT_EQ(grade(capability, Role::agent), Risk::medium);
}

TEST(Grading, ItIsNeverBelowTheDeclaredRiskNorAboveHigh) {
  EXPECT_EQ(grade({.risk = Risk::high, .sensitivity = Sensitivity::open}, Role::owner), Risk::high);
  for (const Risk risk : {Risk::low, Risk::medium, Risk::high}) {
    EXPECT_EQ(worst_grade({.risk = risk,
                           .sensitivity = Sensitivity::restricted,
                           .environment = Tier::production,
                           .reversible = false}),
              Risk::high);
  }
}

}  // namespace
}  // namespace provost
