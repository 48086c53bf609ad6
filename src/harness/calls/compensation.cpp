#include "harness/calls/compensation.h"

#include <algorithm>

#include "base/hash.h"
#include "control/capabilities/input_schema.h"
#include "control/ledger/business_keys.h"
#include "harness/calls/ongoing_call.h"
#include "harness/dispatcher.h"
#include "harness/reruns/repetition.h"

namespace provost {
namespace {

constexpr int most_compensations = 100;

[[noreturn]] void refuse_compensation(const Operation& operation, const std::string& cause) {
  throw Error(ErrorKind::conflict,
              operation.operation_id + " cannot be compensated, because " + cause);
}

void require_confirmed_effect(const Operation& operation) {
  if (operation.proposal.call() == nullptr) {
    refuse_compensation(operation, operation.expired_at ? "retention has removed its record"
                                                        : "it is no call of a capability");
  }
  if (operation.state != OperationState::completed || operation.call.applied != true) {
    refuse_compensation(
        operation, "it is " + std::string(name_of(operation.state)) +
                       (is_without_effect(operation)
                            ? ", and had no effect"
                            : ", and its effect is not confirmed; see `provost op reconcile`"));
  }
}

std::string id_of_compensation(const std::string& operation_id, int number) {
  constexpr std::size_t longest_stem = 100;
  return (operation_id.size() > longest_stem ? sha256(operation_id) : operation_id) + ".undo" +
         (number == 1 ? "" : "-" + std::to_string(number));
}

// One request's id is a number, and the next one's a text.
JsonText with_types_of(const JsonText& schema, const JsonText& arguments) {
  json::value values = parse_json(arguments.text, "the arguments");
  const json::value rules = schema.empty() ? json::value() : parse_json(schema.text, "the schema");
  for (auto& member : values.as_object()) {
    const std::string name(member.key());
    json::value& value = member.value();
    json::error_code absent;
    const json::value* type = rules.find_pointer("/properties/" + name + "/type", absent);
    if (value.is_string()) {
      value = parse_json(typed_argument(schema, name, std::string(value.get_string())).text, name);
    } else if (value.is_number() && type != nullptr && *type == "string") {
      value = exact_json(value);
    }
  }
  return {exact_json(values)};
}

CallAction action_to_undo(Services& services, const Operation& operation) {
  const Proposal first = sent_proposal(services, operation);
  const CallAction& call = *first.call();
  const std::shared_ptr<const PolicyEdition> edition = services.policy.edition();
  const CapabilityCatalog& catalog = edition->rules.capabilities;
  const std::shared_ptr<const Capability> capability =
      catalog.find(operation.caller.tenant, call.capability);
  if (!capability || !capability->compensation || (call.request && !call.request->is_exact)) {
    refuse_compensation(operation, "no compensation is declared for it" +
                                       (capability && !capability->unrecoverable.empty()
                                            ? ". Unrecoverable: " + capability->unrecoverable
                                            : ""));
  }
  const Compensation& compensation = *capability->compensation;
  Variables variables = variables_of_call(operation.caller, first,
                                          checked_arguments(capability->input, call.arguments));
  add_findings(operation, variables);
  const JsonText& schema = catalog.find(operation.caller.tenant, compensation.capability)->input;
  JsonText pattern = compensation.arguments;
  if (pattern.empty()) {
    json::object same;
    for (const std::string& name : argument_names(schema)) {
      same[name] = "{" + name + "}";
    }
    pattern = {canonical_json(same)};
  }
  return {.capability = compensation.capability,
          .arguments = with_types_of(schema, variables.fill_json(pattern)),
          .compensates = operation.operation_id};
}

}  // namespace

Submission compensate(Dispatcher& dispatcher, const Identity& caller,
                      const std::string& operation_id) {
  Services& services = dispatcher.services;
  const Operation seen = dispatcher.records.operation(caller, operation_id);
  const Operation operation =
      services.ledger.find(caller.tenant, seen.duplicate_of.value_or(operation_id)).value();
  if (operation.call.compensated_by) {
    return {dispatcher.follow(caller, *operation.call.compensated_by)};
  }
  require_confirmed_effect(operation);
  services.refresh_policy();
  for (int number = 1; number <= most_compensations; ++number) {
    const std::string id = id_of_compensation(operation.operation_id, number);
    const std::optional<Operation> earlier = services.ledger.find(caller.tenant, id);
    if (!earlier) {
      return dispatcher.start(
          caller, dispatcher.gate.admit(caller, {.operation_id = id,
                                                 .run_id = operation.run_id,
                                                 .action = action_to_undo(services, operation),
                                                 .labels = operation.proposal.labels}));
    }
    const CallAction* call = earlier->proposal.call();
    if (call != nullptr && call->compensates == operation.operation_id &&
        !is_without_effect(*earlier)) {
      return {dispatcher.follow(caller, id)};
    }
  }
  refuse_compensation(operation,
                      "that has been tried " + std::to_string(most_compensations) + " times");
}

}  // namespace provost
