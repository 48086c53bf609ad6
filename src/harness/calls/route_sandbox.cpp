#include "harness/calls/route_sandbox.h"

#include "control/environments/description.h"
#include "harness/templates/templates.h"

namespace provost {

EnvironmentSpec spec_of_route(const std::string& template_name, const Grants& grants,
                              Services& services, const Identity& caller) {
  EnvironmentSpec spec{.template_name = template_name, .grants = grants};
  spec.origin.tenant = caller.tenant;
  if (!spec.template_name.empty() && spec.template_name != "host") {
    services.templates->resolve(caller, spec);
  }
  return spec;
}

RouteSandbox::RouteSandbox(EnvironmentSpec spec, OngoingCall& call)
    : spec_(std::move(spec)),
      call_(call),
      environment_(call.services, describe_environment(call.operation, spec_, Purpose::action)) {
  environment_.provision({&spec_.grants});
  call.operation.environment_id = record().environment_id;
  call.operation.boundary = record().boundary;
  Transaction transaction = call.services.database.begin(Durability::deferred);
  call.services.environments.save(transaction, record());
  transaction.commit();
}

SessionTerms RouteSandbox::terms() const {
  const Operation& operation = call_.operation;
  const Commission commission = call_.commission_for_sending();
  return {.tenant = operation.caller.tenant,
          .grants = spec_.grants,
          .secret_ids = call_.resolution.secret_ids,
          .policy_version = operation.decision.policy_version,
          .decide_again = decision_on(call_.services.policy, operation.caller, call_.proposal,
                                      call_.resolution),
          .is_cancelled = commission.is_cancelled,
          .use = {operation.caller, operation.operation_id, commission.capability},
          .kind = spec_.kind};
}

Ending RouteSandbox::run(Command command, const CommandLinks& links, SessionTerms terms,
                         NetworkRecorder& log) {
  std::unique_ptr<GatewaySession> session;
  try {
    session = call_.services.gateway.open(call_.ticket(), std::move(terms), log);
  } catch (const std::exception& error) {
    throw NotStarted(error.what());
  }
  return run_in_session(environment_.provision(), std::move(command), links, std::move(session));
}

}  // namespace provost
