#include "harness/calls/shell_route.h"

#include "harness/calls/route_sandbox.h"

namespace provost {

ChannelReply run_in_sandbox(const ShellCall& shell, OngoingCall& call) {
  ChannelReply reply;
  try {
    RouteSandbox sandbox(
        spec_of_route(shell.template_name, shell.grants, call.services, call.operation.caller),
        call);
    const CommandLinks links{
        .output =
            [&](Stream stream, std::string_view bytes) {
              (stream == Stream::standard_output ? reply.output : reply.errors) += bytes;
            },
        .interrupts = &call.live->interrupts()};
    reply.delivery = Delivery::unknown;
    const Ending ending = sandbox.run({.argv = shell.command,
                                       .timeout = call.commission_for_sending().timeout,
                                       .output_limit = largest_channel_output},
                                      links, sandbox.terms(), call.log);
    reply.exit_code = ending.exit_code;
    reply.problem = ending.succeeded() ? "" : "the command ended with " + describe_ending(ending);
    if (ending.reason == EndReason::exited) {
      reply.delivery = ending.succeeded() ? Delivery::succeeded : Delivery::failed;
    }
  } catch (const NotStarted& error) {
    reply = {Delivery::not_sent, error.what()};
  } catch (const std::exception& error) {
    reply.problem = error.what();
  }
  return reply;
}

}  // namespace provost
