#include "harness/living/updating.h"

#include <gmock/gmock.h>

#include "support/error_from.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(UpdatedGrants, ARuleLiftsTheLevelNoneAndThatLevelDropsAllRules) {
  const Grants none{.network = {.stated_level = NetworkLevel::none}};
  const Grants allowed = updated_grants(none, {.grant = {.network = {.allow = {"a.test"}}}});
  EXPECT_EQ(allowed.network.level(), NetworkLevel::allowlist);
  EXPECT_THAT(updated_grants(allowed, {.grant = none}).network.allow, IsEmpty());
}

TEST(UpdatedGrants, ARuleLeavesAnOpenNetworkOpen) {
  const Grants open{.network = {.stated_level = NetworkLevel::open}};
  EXPECT_EQ(
      updated_grants(open, {.grant = {.network = {.allow = {"db.test:5432"}}}}).network.level(),
      NetworkLevel::open);
}

TEST(UpdatedGrants, ASecretHasOneKindAndOnlyWhatIsHeldCanBeRevoked) {
  const Grants grants = updated_grants({.exposed_secrets = {"A"}}, {.grant = {.secrets = {"A"}}});
  EXPECT_THAT(grants.secrets, ElementsAre("A"));
  EXPECT_THAT(grants.exposed_secrets, IsEmpty());
  EXPECT_THAT(updated_grants(grants, {.revoke = {"A"}}).secrets, IsEmpty());
  EXPECT_THAT(error_from([&] { updated_grants(grants, {.revoke = {"B"}}); }),
              HasSubstr("cannot revoke `B`: the environment has A"));
}

TEST(UpdatedTerms, PublishingAPortAgainReplacesItsHostPort) {
  const LivingTerms terms{.publish = {"80", "81"}};
  EXPECT_THAT(updated_terms(terms, {.publish = {"8080:80"}}).publish, ElementsAre("81", "8080:80"));
}

}  // namespace
}  // namespace provost
