#include "harness/calls/sending.h"

#include "base/text.h"
#include "control/capabilities/screen_requests.h"
#include "control/ledger/references.h"
#include "control/secrets/redaction/redactor.h"
#include "execution/channels/http/http_channel.h"
#include "execution/gateway/page_requests.h"
#include "harness/calls/asking_target.h"
#include "harness/calls/caught.h"
#include "harness/calls/completing.h"
#include "harness/calls/route_access.h"
#include "harness/calls/router.h"
#include "harness/calls/screen_route.h"
#include "harness/calls/shell_route.h"
#include "harness/operation_network.h"
#include "harness/queueing.h"

namespace provost {
namespace {

const CapabilityRoute& route_of_caught() {
  static const CapabilityRoute route{"gateway", ChannelKind::http};
  return route;
}

std::optional<std::string> obstacle_to_route(const OngoingCall& call,
                                             const CapabilityRoute& route) {
  const Identity& caller = call.operation.caller;
  for (const std::string& name : secrets_of(route.request)) {
    if (!call.services.secrets.find(caller.tenant, name)) {
      return "the tenant has no secret " + name;
    }
  }
  const std::optional<std::string> objection =
      object_to_route(call.services, caller, *call.resolution.capability, route);
  return objection || !is_on_screen(route.request)
             ? objection
             : object_to_screen(route.request, call.services, caller);
}

RoutePlan plan_for(const OngoingCall& call) {
  if (call.caught) {
    return {{&route_of_caught()},
            {route_of_caught().name, std::string(name_of(ChannelKind::http))}};
  }
  const Capability& capability = *call.resolution.capability;
  RouteRecords records;
  if (capability.routes.size() > 1) {
    Snapshot snapshot = call.services.database.read();
    records = find_route_records(snapshot, call.operation.caller.tenant, capability.name);
  }
  return plan_routes(
      capability, call.operation.caller, records,
      [&](const CapabilityRoute& route) { return obstacle_to_route(call, route); }, now());
}

bool prepare(OngoingCall& call, RoutePlan& plan) {
  Operation& operation = call.operation;
  Duration time_in_queue{};
  const auto route = [&] {
    plan = plan_for(call);
    operation.call.routing = plan.routing;
    operation.channel = plan.routing.selected_channel;
  };
  const std::shared_ptr<QuotaPlace> place =
      call.gate.in_flight().awaited_place(operation.caller.tenant, operation.operation_id);
  const auto queue = [&] {
    time_in_queue = call.gate.queueing().wait(*place, operation, call.proposal, call.resolution,
                                              call.live->interrupts());
  };
  const auto check_ticket = [&] {
    require_not_withdrawn(call.services, operation.caller);
    const Resolution fresh =
        call.gate.resolve_again(operation.caller, call.proposal, call.resolution);
    call.hold_ticket(require_ticket(call.services, operation.ticket.value_or(""), operation.caller,
                                    operation.operation_id, fresh, time_in_queue));
  };
  return call.step("route", Stage::channel, route) &&
         (!place || call.step("queue", Stage::request, queue)) &&
         call.step("check_ticket", Stage::identity, check_ticket);
}

bool leads_to_next_page(std::optional<int> status) {
  return status == 302 || status == 303;
}

// A page's reply may hold its cookies, or the token that a log-in has earned. So it is kept only
// for the checks of a capability, and then masked.
ChannelReply reply_to_page(const OngoingCall& call, HttpAnswer answer) {
  http::Fields fields = call.caught->message.fields;
  if (answer.head) {
    std::ranges::copy(answer.head->fields, std::back_inserter(fields));
  }
  ChannelReply reply = reply_from(std::move(answer));
  reply.output = call.definition() == nullptr ? "" : redact(cookie_patterns(fields), reply.output);
  if (leads_to_next_page(reply.status)) {
    reply.delivery = Delivery::succeeded;
    reply.problem.clear();
  }
  return reply;
}

ChannelReply send_caught(OngoingCall& call) {
  Caught& caught = *call.caught;
  HttpMessage message = caught.message;
  message.before_first_byte = [&] {
    const std::scoped_lock lock(caught.mutex);
    if (!caught.is_client_there || !caught.is_client_there()) {
      throw Error("its client has left");
    }
  };
  HttpAnswer answer =
      call.courier().pass_on(message, caught.network, call.commission_for_sending());
  const std::scoped_lock lock(caught.mutex);
  caught.answer = answer;
  return caught.is_from_page ? reply_to_page(call, std::move(answer))
                             : reply_from(std::move(answer));
}

ChannelReply send_by(OngoingCall& call, const ChannelRequest& request) {
  if (call.caught) {
    return send_caught(call);
  }
  if (is_on_screen(request)) {
    return run_on_screen(request, call);
  }
  const auto* shell = std::get_if<ShellCall>(&request);
  return shell != nullptr ? run_in_sandbox(*shell, call)
                          : call.courier().send(request, call.commission_for_sending());
}

// No target has said that steps had their effect.
bool needs_confirmation(const OngoingCall& call, const CapabilityRoute& route) {
  return is_on_screen(route.request) && !call.resolution.capability->read_only;
}

void give_up_unsent(OngoingCall& call) {
  call.operation.call.applied = false;
  call.operation.started_at.reset();
  call.record(call.is_cancelled() ? OperationState::cancelled : OperationState::not_executed);
}

void hand_off(OngoingCall& call, const CapabilityRoute* route) {
  Operation& operation = call.operation;
  std::vector<std::string> reasons;
  for (const Candidate& candidate : operation.call.routing->candidates) {
    reasons.push_back(candidate.route + ": " + candidate.rejected_reason.value_or(""));
  }
  operation.reason = route == nullptr ? "no route can take it (" + join(reasons, "; ") + ")"
                                      : describe_request(filled(*route, call.variables()));
  operation.retryable = false;
  operation.started_at.reset();
  call.note_step("hand_off", Stage::action);
  call.record(OperationState::needs_human);
}

// False if the route has had no effect, so that the next may be tried.
bool try_route(OngoingCall& call, const CapabilityRoute& route) {
  Operation& operation = call.operation;
  ChannelReply reply = send_attempt(call, route);
  const bool only_reads = call.resolution.capability && call.resolution.capability->read_only;
  if (reply.delivery == Delivery::unknown && only_reads && reply.status) {
    reply.delivery = Delivery::failed;
  }
  if (reply.delivery == Delivery::not_sent || (reply.delivery == Delivery::unknown && only_reads)) {
    operation.reason = reply.problem;
    operation.retryable = true;
    return false;
  }
  if (reply.delivery == Delivery::unknown) {
    operation.reason = reply.problem;
    operation.retryable = false;
    call.is_cancelled();
    call.record(OperationState::unknown);
  } else {
    take_answer(call, route, std::move(reply));
  }
  return true;
}

}  // namespace

ChannelReply send_attempt(OngoingCall& call, const CapabilityRoute& route) {
  Operation& operation = call.operation;
  ChannelRequest request = filled(route, call.variables());
  if (auto* web = std::get_if<HttpCall>(&request);
      web != nullptr && call.definition()->idempotency) {
    web->headers[call.definition()->idempotency->header] = reference_of(operation);
  }
  audit_credentials(call.services, call.ticket().claims(), {.secrets = secrets_of(request)},
                    "route " + route.name);
  call.services.faults.reach("dispatch");
  const bool is_running = operation.state == OperationState::running;
  std::vector<Attempt>& attempts = operation.call.attempts;
  attempts.push_back({.route = route.name, .started_at = now()});
  operation.started_at = operation.started_at.value_or(attempts.back().started_at);
  operation.reason.reset();
  call.note_step("dispatch", Stage::action);
  try {
    call.record(OperationState::running, is_running ? "operation.rerouted" : "");
  } catch (const Error&) {
    attempts.pop_back();
    operation.trace.pop_back();
    throw;
  }
  ChannelReply reply{Delivery::unknown};
  try {
    call.services.faults.reach("execute");
    reply = send_by(call, request);
    call.services.faults.reach("save");
  } catch (const std::exception& error) {
    reply = {Delivery::unknown, error.what()};
  }
  Attempt& attempt = attempts.back();
  const bool is_unconfirmed =
      reply.delivery == Delivery::succeeded && needs_confirmation(call, route);
  attempt.delivery = is_unconfirmed ? Delivery::unknown : reply.delivery;
  attempt.problem = abbreviate(
      redact(call.services.secrets.patterns(operation.caller.tenant), reply.problem), kibibyte);
  attempt.ended_at = operation.ended_at = now();
  const bool is_answered =
      reply.delivery != Delivery::not_sent && reply.delivery != Delivery::unknown;
  call.note_route(route.name, is_answered ? std::optional(std::chrono::ceil<Duration>(
                                                *attempt.ended_at - attempt.started_at))
                                          : std::nullopt);
  call.note_step("execute", Stage::action);
  return reply;
}

void take_answer(OngoingCall& call, const CapabilityRoute& route, ChannelReply reply) {
  CallRecord& record = call.operation.call;
  // The next page may as well be the log-in form, so only a status query can tell.
  const bool is_in_doubt =
      leads_to_next_page(reply.status) &&
      (call.definition() == nullptr || !call.definition()->is_state_from_status);
  if (reply.delivery != Delivery::failed && !is_in_doubt && !needs_confirmation(call, route)) {
    record.applied = reply.delivery == Delivery::succeeded;
  }
  if (route.resource_id && reply.delivery == Delivery::succeeded) {
    record.resource_id = masked_resource_id(call, reply.output, *route.resource_id);
  }
  call.keep_reply(std::move(reply));
  const Attempt& attempt = record.attempts.back();
  call.operation.result->ending.usage.wall_ms =
      std::chrono::ceil<Duration>(attempt.ended_at.value() - attempt.started_at).count();
  complete_call(call);
}

void send_call(OngoingCall& call) {
  Operation& operation = call.operation;
  RoutePlan plan;
  if (!prepare(call, plan)) {
    give_up_unsent(call);
    return;
  }
  if (plan.routes.empty()) {
    hand_off(call, nullptr);
    return;
  }
  operation.call.before_state = read_state(call, "before");
  for (const CapabilityRoute* route : plan.routes) {
    if (route != plan.routes.front()) {
      fall_back(*operation.call.routing, *route, operation.call.attempts.back().problem);
      operation.channel = name_of(route->channel);
    }
    if (route->channel == ChannelKind::human && !call.is_cancelled()) {
      hand_off(call, route);
      return;
    }
    const std::size_t attempts_before = operation.call.attempts.size();
    try {
      if (try_route(call, *route)) {
        return;
      }
    } catch (const Error& error) {
      if (operation.call.attempts.size() > attempts_before) {
        throw;
      }
      operation.reason = error.what();
      operation.retryable = true;
      operation.trace.push_back({"dispatch", Stage::action, now(), error.what()});
      break;
    }
  }
  give_up_unsent(call);
}

}  // namespace provost
