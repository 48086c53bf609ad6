#include "harness/calls/shell_route.h"

#include "control/environments/description.h"
#include "harness/held_environment.h"
#include "harness/operation_network.h"
#include "harness/templates/templates.h"

namespace provost {

ChannelReply run_in_sandbox(const ShellCall& shell, OngoingCall& call) {
  Services& services = call.services;
  Operation& operation = call.operation;
  ChannelReply reply;
  try {
    EnvironmentSpec spec{.template_name = shell.template_name, .grants = shell.grants};
    spec.origin.tenant = operation.caller.tenant;
    if (!spec.template_name.empty() && spec.template_name != "host") {
      services.templates->resolve(operation.caller, spec);
    }
    HeldEnvironment environment(services, describe_environment(operation, spec, Purpose::action));
    Environment& sandbox = environment.provision({&spec.grants});
    operation.environment_id = environment.record().environment_id;
    operation.boundary = environment.record().boundary;
    {
      Transaction transaction = services.database.begin(Durability::deferred);
      services.environments.save(transaction, environment.record());
      transaction.commit();
    }
    const Commission commission = call.commission_for_sending();
    SessionTerms terms{.tenant = operation.caller.tenant,
                       .grants = spec.grants,
                       .secret_ids = call.resolution.secret_ids,
                       .policy_version = operation.decision.policy_version,
                       .decide_again = decision_on(services.policy, operation.caller, call.proposal,
                                                   call.resolution),
                       .is_cancelled = commission.is_cancelled,
                       .use = {operation.caller, operation.operation_id, commission.capability}};
    std::unique_ptr<GatewaySession> session =
        services.gateway.open(call.ticket(), std::move(terms), call.log);
    const CommandLinks links{
        .output =
            [&](Stream stream, std::string_view bytes) {
              (stream == Stream::standard_output ? reply.output : reply.errors) += bytes;
            },
        .interrupts = &call.live->interrupts()};
    reply.delivery = Delivery::unknown;
    const Ending ending = run_in_session(sandbox,
                                         {.argv = shell.command,
                                          .timeout = commission.timeout,
                                          .output_limit = largest_channel_output},
                                         links, std::move(session));
    reply.exit_code = ending.exit_code;
    reply.problem = ending.succeeded() ? "" : "the command ended with " + describe_ending(ending);
    if (ending.reason == EndReason::exited) {
      reply.delivery = ending.succeeded() ? Delivery::succeeded : Delivery::failed;
    }
  } catch (const std::exception& error) {
    reply.problem = error.what();
  }
  return reply;
}

}  // namespace provost
