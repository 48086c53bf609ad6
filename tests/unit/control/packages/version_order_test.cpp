#include "control/packages/version_order.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace provost {
namespace {

void expect_rising(Ecosystem ecosystem, std::string_view list) {
  const std::vector<std::string> versions = split(list, ' ');
  for (std::size_t left = 0; left < versions.size(); ++left) {
    for (std::size_t right = 0; right < versions.size(); ++right) {
      EXPECT_TRUE(compare_versions(ecosystem, versions[left], versions[right]) == (left <=> right))
          << versions[left] << " and " << versions[right];
    }
  }
}

TEST(VersionOrder, FollowsSemanticVersioning) {
  expect_rising(
      Ecosystem::npm,
      "0.9.0 1.0.0-1 1.0.0-alpha 1.0.0-alpha.1 1.0.0-alpha.beta 1.0.0-beta.2 1.0.0-beta.11 "
      "1.0.0 v1.0.1+build 1.2.0 1.10.0 99999999999999999999999.0.0");
}

TEST(VersionOrder, FollowsPythons) {
  expect_rising(Ecosystem::pip,
                "0.9 1.0.dev4 1.0a1 1.0a2.dev1 1.0a2 1.0b1 1.0b1.post1 1.0rc1 1.0 1.0.post1.dev1 "
                "1.0.post1 1.0-2 1.0.1 1.10 1!0.1");
  EXPECT_TRUE(std::is_eq(compare_versions(Ecosystem::pip, "1.0.0RC1", "1c1")));
}

TEST(VersionOrder, FollowsDebians) {
  expect_rising(Ecosystem::apt,
                "1.0~~ 1.0~rc1 1.0 1.0-1~bpo1 1.0-1 1.0-1+deb12u1 1.0-2 1.0a 1.0+b 1.0.1 1.10");
  EXPECT_TRUE(std::is_eq(compare_versions(Ecosystem::apt, "2:1.0-1", "1.0-1")));
}

TEST(VersionOrder, FollowsMavens) {
  expect_rising(Ecosystem::maven,
                "1-alpha1 1.0-beta-2 1.0-M1 1.0-RC1 1.0-SNAPSHOT 1.0 1.0-sp1 1.0.1 1.10");
  EXPECT_TRUE(std::is_eq(compare_versions(Ecosystem::maven, "1.0.0.Final", "1")));
}

}  // namespace
}  // namespace provost
