#include "harness/reruns/repetition.h"

#include <algorithm>

#include "base/text.h"
#include "contract/network_rule.h"
#include "control/ledger/business_keys.h"
#include "control/ledger/kept_proposals.h"
#include "harness/reruns/hold_back.h"
#include "harness/services.h"

namespace provost {
namespace {

bool may_write(const Grants& grants) {
  return grants.network.level() == NetworkLevel::open ||
         !std::ranges::all_of(parse_network_rules(grants.network.allow), [](const auto& rule) {
           return rule.is_group() ||
                  NetworkRule("READ,HEAD " + rule.text().substr(rule.text().rfind(' ') + 1))
                      .covers(rule);
         });
}

std::optional<std::string> effect_on_files(const EnvironmentSpec& spec) {
  if (spec.write) {
    return "it could write to the folder " + printable(spec.workspace);
  }
  if (!spec.volumes.empty()) {
    return "it could write to the volume " + spec.volumes.front().name;
  }
  if (!spec.home.empty()) {
    return "it could write to the home " + spec.home;
  }
  return std::nullopt;
}

}  // namespace

bool never_started(const Operation& operation) {
  return operation.state == OperationState::denied ||
         operation.state == OperationState::not_executed ||
         (operation.state == OperationState::cancelled && !operation.started_at);
}

bool only_looks(const Action& action) {
  if (const auto* file = std::get_if<FileAction>(&action)) {
    return file->only_looks();
  }
  if (const auto* browser = std::get_if<BrowserAction>(&action)) {
    return browser->only_looks();
  }
  if (const auto* desktop = std::get_if<DesktopAction>(&action)) {
    return desktop->only_looks();
  }
  return std::holds_alternative<VerifyAction>(action);
}

std::optional<std::string> outside_effect(Services& services, const Operation& operation) {
  if (operation.duplicate_of) {
    return "it is a duplicate of " + *operation.duplicate_of;
  }
  if (operation.proposal.call() != nullptr) {
    return is_without_effect(operation)
               ? std::nullopt
               : std::optional<std::string>("its call has had its effect, or may have");
  }
  if (never_started(operation)) {
    return std::nullopt;
  }
  const auto written = std::ranges::find_if(operation.network_events, may_have_written);
  if (written != operation.network_events.end()) {
    // An agent may not learn what a check with acceptance files sent.
    return written->check
               ? "one of its checks used the network for more than plain reading"
               : "it made " + describe_event(*written) + ", which may have had an effect";
  }
  if (only_looks(operation.proposal.action)) {
    return std::nullopt;
  }
  if (operation.proposal.is_on_screen()) {
    const ScreenRecord& screen = operation.screen;
    return (screen.page && screen.page->refused) || (screen.desktop && screen.desktop->refused)
               ? std::nullopt
               : std::optional<std::string>("its input was sent, or may have been");
  }
  const bool is_living = !operation.proposal.environment.reference.empty();
  const std::optional<EnvironmentRecord> record =
      is_living ? environment_of(services, operation) : std::nullopt;
  if (is_living && !record) {
    return "the record of its environment is gone";
  }
  const EnvironmentSpec& spec = record ? record->spec : operation.proposal.environment;
  // A crash can lose the last events, and what a command leaves running makes none of its own.
  const bool has_lost_all_events =
      std::ranges::count(operation.trace, take_over_step, &TraceStep::step) > 0 &&
      std::ranges::any_of(operation.proposal.all_grants(),
                          [](const Grants* grants) { return may_write(*grants); });
  if (((is_living || !operation.result) && may_write(spec.grants)) || has_lost_all_events) {
    return "it could use the network for more than plain reading, and not all that it sent is "
           "known";
  }
  return effect_on_files(spec);
}

Proposal sent_proposal(Services& services, const Operation& operation) {
  std::optional<Proposal> proposal =
      operation.expired_at ? std::nullopt
                           : recall_proposal(services.database, services.secrets, operation);
  if (!proposal) {
    throw Error(ErrorKind::conflict,
                "the operation " + operation.operation_id + " cannot be run again, because " +
                    (operation.expired_at ? "retention has removed its record"
                                          : "its check files or masked words were not kept"));
  }
  return std::move(*proposal);
}

std::optional<EnvironmentRecord> environment_of(Services& services, const Operation& operation) {
  return services.environments.find(operation.caller.tenant, operation.environment_id.value_or(""));
}

void pin_image(Services& services, const Operation& operation, EnvironmentSpec& spec) {
  if (const std::optional<EnvironmentRecord> record = environment_of(services, operation)) {
    spec.origin.image = record->spec.origin.image;
  }
}

}  // namespace provost
