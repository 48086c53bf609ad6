#include "control/policy/delegation.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "contract/network_rule.h"
#include "contract/profile.h"
#include "contract/validation.h"
#include "control/policy/action_facts.h"
#include "control/policy/granting.h"

namespace provost {
namespace {

using ScopeItems = std::vector<std::string>;

constexpr auto delegable_actions =
    names(ExecAction::type, FileAction::type, VerifyAction::type, LifecycleAction::type,
          CallAction::type, BrowserAction::type, DesktopAction::type);
constexpr std::size_t most_delegated_secrets = 100;

bool lists_item(const ScopeItems& items, const std::string& item) {
  return std::ranges::count(items, item) > 0;
}

// By the same reading as a rule's grant.
bool covers_network_rule(const ScopeItems& rules, const std::string& rule) {
  const Grants asked{.network = {.allow = {rule}}};
  const RuleGrant granted{.allow = rules};
  return !find_ungranted(Identity(), {&asked}, {&granted});
}

struct ScopeDimension {
  std::optional<ScopeItems> DelegatedScope::* items;
  std::string_view noun;
  std::string_view everything;
  bool (*covers)(const ScopeItems&, const std::string&);
};

constexpr std::array<ScopeDimension, 5> scope_dimensions{{
    {&DelegatedScope::actions, "the action ", "every action", lists_item},
    {&DelegatedScope::capabilities, "the capability ", "a request that is no capability's",
     covers_capability},
    {&DelegatedScope::allow, "the network rule ", "the open network", covers_network_rule},
    {&DelegatedScope::secrets, "the secret ", "every secret", lists_item},
    {&DelegatedScope::profiles, "the profile ", "every profile", lists_item},
}};

void validate_scope(const DelegatedScope& scope) {
  const ScopeItems none;
  validate_capability_patterns(scope.capabilities.value_or(none));
  validate_count(scope.actions.value_or(none).size(), delegable_actions.size(), "actions");
  for (const std::string& action : scope.actions.value_or(none)) {
    if (std::ranges::count(delegable_actions, action) == 0) {
      refuse_input("the action " + in_backticks(action) + " must be one of " +
                   join(ScopeItems(delegable_actions.begin(), delegable_actions.end()), ", "));
    }
  }
  NetworkPolicy{.allow = scope.allow.value_or(none)}.validate();
  validate_count(scope.secrets.value_or(none).size(), most_delegated_secrets, "secrets");
  for (const std::string& name : scope.secrets.value_or(none)) {
    validate_secret_name(name);
  }
  validate_count(scope.profiles.value_or(none).size(), most_delegated_secrets, "profiles");
  std::ranges::for_each(scope.profiles.value_or(none), validate_profile_name);
}

// The narrowest scope that holds the proposal. The hosts and secrets of a capability's own
// definition come with the capability.
DelegatedScope scope_needed_by(const Proposal& proposal, const Resolution& resolution) {
  DelegatedScope needed{ScopeItems(), ScopeItems(), ScopeItems(), ScopeItems(), ScopeItems()};
  if (!resolution.environment.profile.empty()) {
    needed.profiles = {resolution.environment.profile};
  }
  const ActionFacts facts =
      facts_of(proposal.action).value_or(ActionFacts{{type_of(proposal.action)}});
  needed.actions.emplace(facts.types.begin(), facts.types.end());
  const auto* call = std::get_if<CallAction>(&proposal.action);
  if (call != nullptr) {
    needed.actions = {std::string(CallAction::type)};
    needed.capabilities =
        call->capability.empty() ? std::nullopt : std::optional(ScopeItems{call->capability});
  }
  for (const Grants* grants : grants_in(proposal, resolution)) {
    if (grants->network.level() == NetworkLevel::open) {
      needed.allow.reset();
    } else if (needed.allow) {
      std::ranges::copy(grants->network.allow, std::back_inserter(*needed.allow));
    }
    std::ranges::move(grants->secret_names(), std::back_inserter(*needed.secrets));
  }
  return needed;
}

void add_missing_checks(std::vector<DeclaredCheck>& checks,
                        const std::vector<DeclaredCheck>& more) {
  const auto own = static_cast<std::ptrdiff_t>(checks.size());
  for (const DeclaredCheck& check : more) {
    if (std::ranges::count(checks.begin(), checks.begin() + own, check.declared_by,
                           &DeclaredCheck::declared_by) == 0) {
      checks.push_back(check);
    }
  }
}

}  // namespace

std::optional<std::string> find_excess(const DelegatedScope& scope, const DelegatedScope& limit) {
  for (const ScopeDimension& dimension : scope_dimensions) {
    const std::optional<ScopeItems>& allowed = limit.*dimension.items;
    const std::optional<ScopeItems>& items = scope.*dimension.items;
    if (!allowed) {
      continue;
    }
    if (!items) {
      return std::string(dimension.everything);
    }
    for (const std::string& item : *items) {
      if (!dimension.covers(*allowed, item)) {
        return std::string(dimension.noun) + in_backticks(item, 200);
      }
    }
  }
  return std::nullopt;
}

DelegatedScope narrow(const DelegatedScope& parent, DelegatedScope asked) {
  validate_scope(asked);
  for (const ScopeDimension& dimension : scope_dimensions) {
    if (!(asked.*dimension.items)) {
      asked.*dimension.items = parent.*dimension.items;
    }
  }
  if (const std::optional<std::string> excess = find_excess(asked, parent)) {
    throw Error(ErrorKind::forbidden,
                "a token can delegate only what it has, and this one does not have " + *excess);
  }
  return asked;
}

std::optional<Prohibition> prohibit_beyond_delegation(const Identity& caller,
                                                      const Proposal& proposal,
                                                      const Resolution& resolution) {
  if (!caller.scope.is_narrowed()) {
    return std::nullopt;
  }
  std::optional<std::string> excess =
      find_excess(scope_needed_by(proposal, resolution), caller.scope);
  if (!excess && !resolution.environment.volumes.empty()) {
    excess = "a volume, which its tenant's other agents share,";
  }
  if (!excess) {
    return std::nullopt;
  }
  return Prohibition{"builtin.delegation",
                     *excess + " is beyond what was delegated to " + caller.subject()};
}

Decision strictest_of_chain(const Identity& caller,
                            const std::function<Decision(const Identity&)>& decide_for) {
  Decision decision = decide_for(caller);
  for (const std::string& subject : std::views::reverse(caller.delegators)) {
    if (decision.effect == Effect::deny) {
      break;
    }
    Decision other = decide_for(as_delegator(caller, subject));
    if (other.effect != Effect::allow) {
      other.reason.insert(0, "it acts for " + subject + ": ");
      std::swap(decision, other);
    }
    if (decision.effect != Effect::deny) {
      add_missing_checks(decision.required_checks, other.required_checks);
      std::ranges::copy_if(other.approvals, std::back_inserter(decision.approvals),
                           [needs = decision.approvals](const ApprovalNeed& need) {
                             return std::ranges::count(needs, need) == 0;
                           });
    }
  }
  return decision;
}

Identity as_delegator(const Identity& caller, const std::string& subject) {
  Identity delegator = identity_of_subject(caller.tenant, subject);
  delegator.workload = caller.workload;
  delegator.groups = caller.groups;
  return delegator;
}

}  // namespace provost
