#include "control/secrets/secret_use.h"

#include <algorithm>

#include "base/text.h"

namespace provost {
namespace {

bool admits(const SecretBinding& binding, const Identity& caller) {
  return (binding.users.empty() && binding.groups.empty()) ||
         std::ranges::count(binding.users, caller.user) > 0 ||
         std::ranges::find_first_of(binding.groups, caller.groups) != binding.groups.end();
}

}  // namespace

std::optional<std::string> object_to_use(const SecretRecord& secret, const SecretUse& use) {
  const SecretBinding& binding = secret.binding;
  if (!admits(binding, use.caller)) {
    return "the secret " + secret.name + " is bound to users or groups that do not include " +
           use.caller.user;
  }
  if (!binding.capabilities.empty() && !covers_capability(binding.capabilities, use.capability)) {
    return "the secret " + secret.name + " is bound to the capabilities " +
           abbreviate(join(binding.capabilities, ", "), 200) + ", so " +
           (use.capability.empty() ? "only they can use it, and no sandbox"
                                   : in_backticks(use.capability) + " cannot use it");
  }
  return std::nullopt;
}

}  // namespace provost
