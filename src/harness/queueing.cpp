#include "harness/queueing.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "contract/approval.h"
#include "contract/capability.h"
#include "contract/json.h"
#include "control/capabilities/screen_requests.h"
#include "harness/in_flight.h"

namespace provost {
namespace {

// What a sandbox may use if nobody has said.
Footprint unstated_footprint() {
  static const Footprint footprint = Footprint::of(
      static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 2 / mebibyte,
      static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN)));
  return footprint;
}

Footprint footprint_of(const ResourceBudget& asked, const ResourceBudget& defaults) {
  const std::optional<double> cpu = asked.cpu ? asked.cpu : defaults.cpu;
  return {asked.memory_mb.value_or(defaults.memory_mb.value_or(unstated_footprint().memory_mb)),
          cpu ? Footprint::of(0, *cpu).millicpus : unstated_footprint().millicpus};
}

// Whatever another operation may be waiting for needs no place of its own.
QuotaStanding standing_of(const Action& action, QuotaStanding otherwise) {
  if (const auto* lifecycle = std::get_if<LifecycleAction>(&action)) {
    const bool is_new =
        lifecycle->verb == LifecycleVerb::create || lifecycle->verb == LifecycleVerb::fork;
    return is_new ? otherwise : QuotaStanding::upkeep;
  }
  const auto* call = std::get_if<CallAction>(&action);
  if (call != nullptr && !call->compensates.empty()) {
    return QuotaStanding::upkeep;
  }
  if (call != nullptr && call->request) {
    return otherwise == QuotaStanding::newcomer ? QuotaStanding::nested : QuotaStanding::upkeep;
  }
  return otherwise;
}

// The router chooses later, so any route of a call may be the one.
bool may_start_sandbox(const Action& action, const Resolution& resolution) {
  const auto* call = std::get_if<CallAction>(&action);
  if (call == nullptr) {
    return resolution.environment_id.empty();
  }
  return !call->request && resolution.capability &&
         std::ranges::any_of(resolution.capability->routes, grants_of, &CapabilityRoute::request);
}

bool has_shared_place(const SubmitOptions& options) {
  return options.slot && place_of(*options.slot);
}

// A step that follows another of its task, and so is not refused for the rate.
bool is_sequel(const SubmitOptions& options) {
  return options.is_later_step || has_shared_place(options);
}

void require_same_ruling(const Decision& before, const Decision& present) {
  const bool was_asked_before = present.effect == Effect::ask && present.rule_id == before.rule_id;
  if (present.effect != Effect::allow && !was_asked_before) {
    throw Error(ErrorKind::forbidden, "the rules changed while it waited, and " +
                                          in_backticks(present.rule_id) +
                                          " no longer allows it: " + present.reason);
  }
  if (to_json(present.required_checks) != to_json(before.required_checks)) {
    throw Error(ErrorKind::unavailable,
                "the rules changed while it waited, and now require other checks");
  }
}

}  // namespace

Queueing::Queueing(Services& services, std::function<ResourceBudget()> default_limits)
    : services_(services),
      default_limits_(std::move(default_limits)),
      quotas_({.settings =
                   [this] {
                     const std::shared_ptr<const PolicyEdition> edition =
                         services_.policy.edition();
                     return std::shared_ptr<const QuotaSettings>(edition, &edition->rules.quota);
                   },
               .reload = [this] { services_.refresh_policy(); },
               .update_holdings = [this](LivingHoldings& holdings) { update_holdings(holdings); }},
              InFlight::most_operations) {}

std::shared_ptr<QuotaPlace> Queueing::admit(const Identity& caller, const Proposal& proposal,
                                            const Resolution& resolution,
                                            const SubmitOptions& options) {
  if (options.is_upkeep) {
    return nullptr;
  }
  const bool was_parked = resolution.approval && resolution.approval->sequel != Sequel::is_claimed;
  if (has_shared_place(options) && proposal.call() != nullptr) {
    const Demand demand = demand_of(proposal.action, resolution, QuotaStanding::sequel);
    return was_parked && demand.footprint.empty() ? nullptr : quotas_.admit(caller, demand);
  }
  if (is_sequel(options) && !was_parked) {
    quotas_.admit(caller, {QuotaStanding::sequel});
  }
  const QuotaStanding standing =
      is_sequel(options) || was_parked ? QuotaStanding::accepted : QuotaStanding::newcomer;
  if (!options.slot) {
    return quotas_.admit(caller, demand_of(proposal.action, resolution, standing));
  }
  // The sandbox lasts from one step to the next, and so does the place.
  std::shared_ptr<QuotaPlace>& shared = place_of(*options.slot);
  if (!shared) {
    shared = quotas_.admit(caller, demand_of(ExecAction(), resolution, standing));
  }
  return shared;
}

void Queueing::park(const Identity& caller, const Proposal& proposal,
                    const SubmitOptions& options) {
  if (standing_of(proposal.action, QuotaStanding::newcomer) != QuotaStanding::upkeep) {
    quotas_.admit(caller, {is_sequel(options) ? QuotaStanding::sequel : QuotaStanding::nested});
  }
}

std::shared_ptr<QuotaPlace> Queueing::readmit(const Operation& operation,
                                              const Resolution& resolution) {
  const Identity& caller = operation.caller;
  if (!operation.started_at || operation.proposal.exec() == nullptr) {
    return quotas_.admit(caller,
                         demand_of(operation.proposal.action, resolution, QuotaStanding::accepted));
  }
  const auto home = services_.environments.find(caller.tenant, resolution.environment_id);
  const bool is_start_command = home && home->start_operation_id == operation.operation_id;
  return quotas_.admit(caller, {is_start_command ? QuotaStanding::upkeep : QuotaStanding::running});
}

Duration Queueing::wait(QuotaPlace& place, const Operation& operation, const Proposal& proposal,
                        const Resolution& resolution, Interrupts& interrupts) {
  const Time since = now();
  if (!place.wait(interrupts)) {
    interrupts.cancel();
    throw Error("it was cancelled while it waited for a place");
  }
  services_.refresh_policy();
  if (services_.policy.version() != operation.decision.policy_version) {
    require_same_ruling(operation.decision,
                        services_.policy.decide(operation.caller, proposal, resolution));
  }
  return std::chrono::floor<Duration>(now() - since);
}

Demand Queueing::demand_of(const Action& action, const Resolution& resolution,
                           QuotaStanding standing) const {
  Demand demand{standing_of(action, standing)};
  if (const auto* lifecycle = std::get_if<LifecycleAction>(&action)) {
    demand.new_environment = lifecycle->environment_id;
  }
  if (may_start_sandbox(action, resolution)) {
    demand.footprint = footprint_of(resolution.environment.budget, default_limits_());
  }
  return demand;
}

// An environment's limits do not change once it has started, so few records are read.
void Queueing::update_holdings(LivingHoldings& holdings) const {
  std::map<std::string, std::string> tenants;  // by the environment's id
  services_.database.read().for_each(
      "SELECT environment_id, tenant FROM environments WHERE state <> 'destroyed' "
      "AND state <> 'failed' AND purpose = 'living' ORDER BY epoch",
      Parameters(), [&](const Row& row) { tenants.emplace(row.text(0), row.text(1)); });
  std::erase_if(holdings, [&](const auto& entry) { return !tenants.contains(entry.first); });
  for (const auto& [id, tenant] : tenants) {
    if (const auto known = holdings.find(id); known != holdings.end() && known->second.is_final) {
      continue;
    }
    if (const std::optional<EnvironmentRecord> record = services_.environments.find(tenant, id)) {
      holdings[id] = {tenant, record->subject,
                      footprint_of(record->spec.budget, {record->cpu, record->memory_mb}),
                      record->started_at.has_value()};
    }
  }
}

}  // namespace provost
