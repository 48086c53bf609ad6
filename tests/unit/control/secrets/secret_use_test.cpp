#include "control/secrets/secret_use.h"

#include <gmock/gmock.h>

namespace provost {
namespace {

TEST(SecretUse, BothTheUserAndTheCapabilityMustFit) {
  const SecretRecord secret{.name = "KEY",
                            .binding = {.users = {"lead"}, .capabilities = {"orders.*"}}};
  const Identity lead{"shop", "lead"};
  EXPECT_FALSE(object_to_use(secret, {lead, "op-1", "orders.place"}));
  EXPECT_TRUE(object_to_use(secret, {lead, "op-1", "refunds.make"}));
  EXPECT_TRUE(object_to_use(secret, {{"shop", "ci"}, "op-1", "orders.place"}));
}

TEST(SecretUse, NoPatternLetsASandboxIn) {
  const SecretRecord secret{.name = "KEY", .binding = {.capabilities = {"*"}}};
  EXPECT_FALSE(object_to_use(secret, {Identity::owner(), "op-1", "any"}));
  EXPECT_TRUE(object_to_use(secret, {Identity::owner(), "op-1"}));
}

}  // namespace
}  // namespace provost
