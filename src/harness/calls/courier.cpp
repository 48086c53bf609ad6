#include "harness/calls/courier.h"

#include "control/capabilities/filling.h"
#include "control/secrets/redaction/redactor.h"
#include "execution/channels/http/http_channel.h"
#include "execution/channels/mcp/mcp_channel.h"
#include "execution/channels/sql/sql_channel.h"
#include "execution/channels/ssh/ssh_channel.h"
#include "execution/gateway/gateway.h"

namespace provost {

std::unique_ptr<Errand> Courier::errand_for(NetworkPolicy network,
                                            const Commission& commission) const {
  return gateway_errand(services_.gateway.facilities(),
                        {{operation_.caller, operation_.operation_id, commission.capability},
                         std::move(network),
                         resolution_.secret_ids,
                         commission.check,
                         commission.timeout,
                         commission.is_cancelled},
                        log_);
}

ChannelReply Courier::send(const ChannelRequest& request, const Commission& commission) const {
  std::unique_ptr<Errand> errand;
  try {
    NetworkPolicy network;
    if (const std::optional<http::HostPort> server = server_of(request)) {
      network.allow = {server->text()};
    }
    errand = errand_for(std::move(network), commission);
  } catch (const Error& error) {
    return {Delivery::not_sent, error.what()};
  }
  if (const auto* web = std::get_if<HttpCall>(&request)) {
    return reply_from(errand->exchange(message_for(*web)));
  }
  if (const auto* sql = std::get_if<SqlCall>(&request)) {
    return run_sql(*sql, *errand);
  }
  if (const auto* ssh = std::get_if<SshCall>(&request)) {
    return run_ssh(*ssh, *errand);
  }
  return run_mcp(std::get<McpCall>(request), *errand);
}

ChannelReply Courier::read(const ChannelRequest& request, const Commission& commission) const {
  ChannelReply reply = send(request, commission);
  if (const SharedPatterns secrets = services_.secrets.patterns(operation_.caller.tenant)) {
    for (std::string* text : {&reply.output, &reply.errors, &reply.problem}) {
      *text = redact(secrets, *text);
    }
  }
  return reply;
}

HttpAnswer Courier::pass_on(const HttpMessage& message, const NetworkPolicy& network,
                            const Commission& commission) const {
  return errand_for(network, commission)->exchange(message);
}

bool pause_unless_interrupted(Interrupts& interrupts, Duration time) {
  const Instant until = instant_in(time);
  while (!interrupts.asked_to_end() && instant_in({}) < until) {
    wait_readable(interrupts.wakeup().descriptor(),
                  std::chrono::ceil<Duration>(until - instant_in({})));
    interrupts.wakeup().clear();
  }
  return !interrupts.asked_to_end();
}

}  // namespace provost
