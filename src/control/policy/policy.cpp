#include "control/policy/policy.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/page_judging.h"
#include "control/approvals/voting.h"
#include "control/policy/action_facts.h"
#include "control/policy/call_defaults.h"
#include "control/policy/check_access.h"
#include "control/policy/delegation.h"
#include "control/policy/granting.h"
#include "control/policy/operator_rules.h"
#include "control/policy/piped_downloads.h"
#include "control/policy/profile_rules.h"
#include "control/policy/ticket_format.h"

namespace provost {
namespace {

Decision prohibited(Prohibition prohibition) {
  return {Effect::deny, std::move(prohibition.rule_id), std::move(prohibition.reason), Risk::high};
}

Decision by_rule(const Rule& rule, Effect effect) {
  constexpr auto verbs = names(" allows this", " asks for approval of this", " denies this");
  const std::string_view verb = verbs.at(static_cast<std::size_t>(effect));
  return {effect, rule.id,
          rule.reason.empty() ? ("the rule " + rule.id).append(verb) : rule.reason};
}

Decision by_default(const Facts& facts) {
  if (facts.call) {
    return decide_call_by_default(facts);
  }
  const SeenCommand* destructive = facts.destructive();
  if (destructive == nullptr) {
    return {Effect::allow, "builtin.default", "no rule objects, and it runs in a sandbox"};
  }
  const std::string command = "`" + abbreviate(shell_words(destructive->words), 120) + "`";
  if (!facts.environment.write) {
    return {Effect::allow, "builtin.destructive",
            command + " is destructive, but reaches only a copy of the workspace"};
  }
  return {Effect::deny, "builtin.destructive-write",
          command +
              " is destructive and would change the folder itself; run it without `--write` and "
              "apply the patch, or add a rule to config.yaml such as "
              "{id: my-clean-up, match: {destructive: true, write: true}, effect: allow}"};
}

// A check that policy requires is never dropped: if it cannot be made, the action is denied.
void add_required_checks(const Rule& rule, const Facts& facts, Decision& decision) {
  if (facts.environment.write && std::ranges::any_of(rule.require_checks, needs_base)) {
    decision = {Effect::deny, rule.id,
                "the rule " + rule.id +
                    " requires a check that needs the unchanged base; run without `--write`"};
    return;
  }
  for (const Check& check : rule.require_checks) {
    decision.required_checks.push_back({check, "policy:" + rule.id});
  }
}

Decision by_rules(const RuleSet& rules, const Facts& facts) {
  const RuleFindings findings = apply_rules(rules, facts);
  const Rule* rule = findings.deciding;
  Decision decision =
      rule != nullptr && rule->effect ? by_rule(*rule, *rule->effect) : by_default(facts);
  if (decision.effect == Effect::allow && facts.call && facts.call->is_uncertain) {
    decision = {Effect::ask, "builtin.inexact-request",
                "it has the method and path of " + facts.call->capability->name +
                    ", but is not what that capability would send"};
  }
  if (rule == nullptr && decision.effect == Effect::allow && runs_download(facts.commands)) {
    decision = {rules.packages.piped_downloads, "builtin.piped-download",
                "it runs a download, which no rule about packages has judged; "
                "`packages.piped_downloads` in config.yaml decides on that, or a rule with "
                "`match: {piped_download: true}`"};
  }
  if (const Isolation least = rules.least_isolation_for(facts.risk());
      decision.effect != Effect::deny && !facts.call && facts.environment.isolation < least) {
    decision = {
        Effect::deny, "builtin.isolation",
        fmt::format(
            "{} risk needs {} isolation, and the provider `{}` has {}; `provost provider list` "
            "shows what each has",
            name_of(facts.risk()), name_of(least), facts.environment.provider_name(),
            name_of(facts.environment.isolation))};
  }
  if (decision.effect != Effect::deny) {
    auto missing = find_ungranted(facts.caller, facts.grants, findings.granted);
    missing = missing ? missing
                      : find_ungranted_profile(facts.caller, facts.environment, findings.granted);
    if (missing) {
      decision = {Effect::deny, std::move(missing->rule_id), std::move(missing->reason)};
    }
  }
  for (const Rule* requiring : findings.requiring) {
    if (decision.effect != Effect::deny) {
      add_required_checks(*requiring, facts, decision);
    }
  }
  decision.risk = facts.risk();
  decision.reported = findings.reported;
  if (decision.effect == Effect::ask) {
    decision.approvals =
        findings.approvals.empty() ? std::vector{ApprovalNeed()} : findings.approvals;
  }
  return decision;
}

void weigh_approval(const Identity& caller, const Proposal& proposal, const Resolution& resolution,
                    Decision& decision) {
  const Approval* approval = resolution.approval.get();
  if (decision.effect == Effect::ask && approval != nullptr &&
      approval->state == ApprovalState::approved && approval->caller == caller &&
      approval->binding == binding_of(proposal, resolution) &&
      are_met(decision.approvals, approval->votes)) {
    decision.effect = Effect::allow;
    decision.reason += "; it was approved in " + approval->approval_id;
  }
}

bool is_strictly_guarded(const PolicyEdition& edition, const std::string& tenant,
                         const std::string& capability) {
  return std::ranges::any_of(edition.guarded_hosts(tenant), [&](const GuardedHost& guarded) {
    return guarded.is_strict && guarded.capability == capability;
  });
}

Decision judge(const ProtectedPaths& paths, const PolicyEdition& edition, const PostJson& post,
               const Identity& caller, const Proposal& proposal, const Resolution& resolution) {
  const EnvironmentSpec& resolved = resolution.environment;
  if (auto prohibition = prohibit_caller(caller, proposal.environment)) {
    return prohibited(std::move(*prohibition));
  }
  if (auto prohibition = prohibit_beyond_delegation(caller, proposal, resolution)) {
    return prohibited(std::move(*prohibition));
  }
  // Those of a living environment were judged when it was made.
  if (resolution.environment_id.empty()) {
    if (auto prohibition = prohibit_paths(paths, proposal.environment, resolved)) {
      return prohibited(std::move(*prohibition));
    }
  }
  std::optional<ActionFacts> action = facts_of(proposal.action);
  if (!action) {
    return prohibited({"builtin.nesting", "the command nests more than " +
                                              std::to_string(deepest_command) +
                                              " shells, wrappers or substitutions, so the rules "
                                              "cannot be applied to it; put it in a script file"});
  }
  if (auto prohibition = prohibit_checks(caller, proposal.checks, paths, edition)) {
    return prohibited(std::move(*prohibition));
  }
  Facts facts{caller,
              resolved,
              std::move(action->commands),
              grants_in(proposal, resolution),
              std::move(action->types),
              resolution.target};
  facts.is_install = proposal.is_install();
  if (facts.is_install && !resolution.environment_id.empty() &&
      !resolved.grants.exposed_secrets.empty()) {
    return prohibited(
        {"builtin.install",
         "an install gets no secret, and this environment has been shown the value of " +
             resolved.grants.exposed_secrets.front() + "; install in another"});
  }
  if (const CallAction* call = proposal.call()) {
    facts.call = facts_of_call(caller, *call, resolution,
                               is_strictly_guarded(edition, caller.tenant, call->capability));
  }
  facts.consult = [&](const Rule& rule) {
    return consult_opa(rule, post, caller, proposal, resolution, facts.risk());
  };
  Decision decision = by_rules(edition.rules, facts);
  std::erase_if(decision.required_checks, [&](const DeclaredCheck& declared) {
    return !is_judged_by(proposal.action, declared.check);
  });
  return decision;
}

// A page check in the action's browser must not see or load what its caller could not by a step.
void weigh_looks(const Proposal& proposal, const std::function<Decision(const Proposal&)>& decide,
                 Decision& decision) {
  for (const Check& check : proposal.checks) {
    const PageCheck* page = page_check_in_place(check);
    if (page == nullptr || decision.effect == Effect::deny) {
      continue;
    }
    const std::string& visit = page->page.visit;
    if (visit.empty() && std::holds_alternative<BrowserAction>(proposal.action)) {
      continue;
    }
    const BrowserAction step{.verb = visit.empty() ? BrowserVerb::snapshot : BrowserVerb::navigate,
                             .url = visit};
    const Decision other = decide({.action = step, .environment = proposal.environment});
    if (other.effect > decision.effect) {
      decision.effect = other.effect;
      decision.rule_id = other.rule_id;
      decision.reason = "its page check counts as a step in the browser: " + other.reason;
    }
    std::ranges::copy_if(other.approvals, std::back_inserter(decision.approvals),
                         [needs = decision.approvals](const ApprovalNeed& need) {
                           return std::ranges::count(needs, need) == 0;
                         });
  }
}

}  // namespace

Policy::Policy(PolicySettings settings, SigningKey ticket_key, std::string audience)
    : protected_paths_(std::move(settings.protected_paths)),
      ticket_ttl_(settings.ticket_ttl),
      ticket_key_(std::move(ticket_key)),
      audience_(std::move(audience)) {
  replace_rules(std::move(settings.rules));
}

Decision Policy::decide(const Identity& caller, const Proposal& proposal,
                        const Resolution& resolution) const {
  const std::shared_ptr<const PolicyEdition> current = edition();
  Decision decision = strictest_of_chain(caller, [&](const Identity& link) {
    const auto decide_on = [&](const Proposal& asked) {
      return judge(protected_paths_, *current, post_, link, asked, resolution);
    };
    Decision own = decide_on(proposal);
    weigh_looks(proposal, decide_on, own);
    return own;
  });
  weigh_approval(caller, proposal, resolution, decision);
  decision.policy_version = current->version;
  return decision;
}

Ruling Policy::authorize(const Identity& caller, const Proposal& proposal,
                         const Resolution& resolution, Time at) const {
  return rule_on(decide(caller, proposal, resolution), caller, proposal, resolution, at);
}

Ruling Policy::authorize_clean_up(const Identity& owner, const Proposal& proposal,
                                  const Resolution& resolution, Time at) const {
  if (!std::holds_alternative<VerifyAction>(proposal.action) || !proposal.checks.empty()) {
    throw Error("a clean-up may save an environment's changes, and run nothing");
  }
  return rule_on({Effect::allow, "builtin.clean-up", "what an environment changed is always saved",
                  Risk::low, version()},
                 owner, proposal, resolution, at);
}

Ruling Policy::rule_on(Decision decision, const Identity& caller, const Proposal& proposal,
                       const Resolution& resolution, Time at) const {
  if (proposal.operation_id.empty()) {
    throw Error("cannot issue a ticket for a proposal without an operation id");
  }
  Ruling ruling{std::move(decision)};
  if (ruling.decision.effect != Effect::allow) {
    return ruling;
  }
  // The expiry is rounded up, so that a ticket lasts at least as long as configured.
  TicketClaims claims{
      .operation_id = proposal.operation_id,
      .audience = audience_,
      .subject = caller.subject(),
      .tenant = caller.tenant,
      .fingerprint = resolution.fingerprint,
      .target = resolution.target,
      .scope = scope_claim(resolution.scope),
      .risk = ruling.decision.risk,
      .policy_version = ruling.decision.policy_version,
      .issued_at = seconds_since_1970(at),
      .expires_at = seconds_since_1970(std::chrono::ceil<std::chrono::seconds>(at + ticket_ttl_)),
      .nonce = to_hex(random_bytes(16))};
  std::string text = sign_ticket(claims, ticket_key_);
  ruling.ticket = {std::move(text), std::move(claims)};
  return ruling;
}

Isolation Policy::least_isolation(const Identity& caller, const Proposal& proposal,
                                  const Resolution& resolution) const {
  const std::shared_ptr<const PolicyEdition> present = edition();
  if (present->rules.least_isolation.empty()) {
    return Isolation::container;
  }
  const Facts facts{caller, resolution.environment,
                    facts_of(proposal.action).value_or(ActionFacts()).commands,
                    grants_in(proposal, resolution)};
  return present->rules.least_isolation_for(facts.risk());
}

void Policy::replace_rules(RuleSet rules) {
  auto replacement = std::make_shared<const PolicyEdition>(std::move(rules));
  const std::scoped_lock lock(mutex_);
  if (!edition_ || edition_->version != replacement->version ||
      edition_->rules.quota != replacement->rules.quota ||
      edition_->rules.network.upstream_proxy != replacement->rules.network.upstream_proxy) {
    edition_ = std::move(replacement);
    ++changes_;
  }
}

std::string Policy::version() const {
  return edition()->version;
}

std::shared_ptr<const PolicyEdition> Policy::edition() const {
  const std::scoped_lock lock(mutex_);
  return edition_;
}

}  // namespace provost
