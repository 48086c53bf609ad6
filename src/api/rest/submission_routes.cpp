// The routes that take a proposal or a task into the chain.

#include <variant>

#include "api/rest/bodies.h"
#include "api/rest/call.h"
#include "api/rest/route.h"
#include "api/rest/stream_session.h"
#include "base/encoding.h"
#include "base/text.h"
#include "harness/records.h"
#include "harness/screen/message_line.h"

namespace provost::rest {

void RevocationRequest::validate() const {
  if (ticket.has_value() == nonce.has_value()) {
    throw Error(ErrorKind::invalid, "give either `ticket` or `nonce`");
  }
}

namespace {

// Checks no signature, so the result is worth as much as if the caller had typed it.
std::optional<std::string> unchecked_claim(const std::string& ticket, std::string_view name) {
  const std::vector<std::string> parts = split(ticket, '.');
  const std::string payload = parts.size() >= 2 ? from_base64url(parts[1]).value_or("") : "";
  try {
    const Document claims = json_document(payload, "the ticket");
    const std::optional<Node> claim = Node(claims).find(name);
    return claim ? std::optional(claim->text()) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// All of the query is judged here, before anything has been submitted.
std::optional<StreamSession::Wishes> stream_wishes(const Call& call) {
  if (!asks_for_stream(call.exchange.request().head)) {
    if ((call.query.text("input") && !call.query.flag("detach")) || call.query.text("output")) {
      throw Error(ErrorKind::invalid,
                  "`input` and `output` need `Upgrade: " + std::string(stream_protocol) +
                      "`; with `detach`, `input` leaves the input open for later requests");
    }
    return std::nullopt;
  }
  if (call.query.flag("detach")) {
    throw Error(ErrorKind::invalid, "`detach` cannot be combined with an upgrade");
  }
  return StreamSession::Wishes{.input = call.query.flag("input"),
                               .output = call.query.flag("output", true),
                               .waits_for_approval = call.query.flag("wait_for_approval", true)};
}

// It would read an empty input, and so erase the file.
void refuse_write_of_nothing(const Proposal& proposal) {
  const auto* file = std::get_if<FileAction>(&proposal.action);
  if (file != nullptr && file->verb == FileVerb::write && !file->content) {
    throw Error(ErrorKind::invalid, "`write` needs its `content`, or else streamed input");
  }
}

void reply_with_observation(const Call& call, const Submission& submission, bool detach) {
  if (detach) {
    call.reply(call.observe_now(*submission.operation), 202);
  } else {
    call.reply_with_outcome(*submission.operation);
  }
}

void submit_operation(Call& call) {
  const bool detach = call.query.flag("detach");
  std::optional<StreamSession::Wishes> wishes = stream_wishes(call);
  auto proposal = call.body<Proposal>();
  const ExecAction* exec = proposal.exec();
  const bool can_be_typed_to = exec != nullptr && exec->terminal && !exec->input;
  const Input input = call.query.flag("input") || can_be_typed_to ? Input::streamed : Input::none;
  if (input == Input::none) {
    refuse_write_of_nothing(proposal);
  }
  if (attaches_client(proposal.action)) {
    throw Error(
        ErrorKind::invalid,
        std::string(attaches_viewer(proposal.action) ? view_needs_person : connect_needs_client));
  }
  if (wishes) {
    wishes->suit(proposal);
  }
  if (input == Input::streamed && exec != nullptr && exec->input) {
    throw Error(ErrorKind::invalid, "`input` cannot be combined with the action's own `stdin`");
  }
  const bool leaves = wishes && !wishes->waits_for_approval;
  const SubmitOptions options{
      .input = input,
      .is_input_lost_if_parked = leaves && !can_be_typed_to && exec != nullptr,
      .asks_again = leaves && std::holds_alternative<FileAction>(proposal.action)};
  const Submission submission =
      call.backend.harness.submit(call.caller, std::move(proposal), options);
  if (input == Input::streamed && submission.is_new) {
    submission.operation->expect_input();
  }
  if (!wishes) {
    reply_with_observation(call, submission, detach);
    return;
  }
  StreamSession session(call, *wishes);
  session.follow(submission);
  session.flush();
}

void issue_ticket(Call& call) {
  const Authorization answer = call.backend.harness.authorize(call.caller, call.body<Proposal>());
  const Decision decision = as_seen_by(call.caller, answer.decision);
  if (!answer.ticket) {
    throw http::Problem(403, "rule `" + decision.rule_id + "` gives no ticket: " + decision.reason)
        .with_member("rule_id", decision.rule_id)
        .with_member("effect", std::string(name_of(decision.effect)))
        .with_member("operation_id", answer.operation_id);
  }
  call.reply(IssuedTicket{*answer.ticket, answer.operation_id, decision});
}

void revoke_ticket(Call& call) {
  const auto request = call.body<RevocationRequest>();
  Harness& harness = call.backend.harness;
  const Harness::Revoked revoked =
      request.ticket ? harness.revoke_ticket(call.caller, *request.ticket)
                     : harness.revoke_nonce(call.caller, request.nonce.value_or(""));
  call.reply(RevokedTicket{.nonce = revoked.nonce, .operation_id = revoked.operation_id});
}

void execute_ticket(Call& call) {
  const bool detach = call.query.flag("detach");
  auto request = call.body<ExecutionRequest>();
  refuse_write_of_nothing(request.proposal);
  if (request.proposal.operation_id.empty()) {
    // A ticket that cannot be read goes on to the harness, which refuses and audits it.
    request.proposal.operation_id = unchecked_claim(request.ticket, "operation_id").value_or("");
  }
  const Submission submission =
      call.backend.harness.execute(call.caller, request.ticket, std::move(request.proposal));
  reply_with_observation(call, submission, detach);
}

void run_task(Call& call) {
  const std::optional<StreamSession::Wishes> wishes = stream_wishes(call);
  auto task = call.body<Task>();
  call.backend.harness.require_here(call.caller, task);
  if (!wishes) {
    call.reply(call.backend.harness.run_task(call.caller, std::move(task)));
    return;
  }
  StreamSession session(call, *wishes);
  Harness& harness = call.backend.harness;
  // A caller who does not wait for an approval is told how far it has come, and the Run goes on.
  bool has_left = false;
  const auto follow_step = [&](const TaskStep& step, const Submission& submission) {
    if (has_left) {
      return;
    }
    const RunStep started{step.name, submission.operation->operation_id()};
    session.send(ServerFrame::step, to_json_text(started));
    session.follow(submission);
    if (!wishes->waits_for_approval && submission.operation->progress().approval_id) {
      const RunReport so_far = harness.report_run(call.caller, submission.operation->run_id());
      session.send(ServerFrame::report, to_json_text(so_far));
      session.flush();
      has_left = true;
    }
  };
  try {
    const RunReport report = harness.run_task(call.caller, std::move(task), follow_step);
    session.send(ServerFrame::report, to_json_text(report));
  } catch (const std::exception& error) {
    session.send_problem(error);
  }
  if (!has_left) {
    session.flush();
  }
}

void report_run(Call& call) {
  call.reply(call.backend.harness.report_run(call.caller, call.id));
}

}  // namespace

std::vector<Route> submission_routes() {
  return {
      {"POST",
       "/v1/operations",
       submit_operation,
       {"detach", "input", "output", "wait_for_approval"}},
      {"POST", "/v1/tickets", issue_ticket},
      {"POST", "/v1/tickets/revoke", revoke_ticket},
      {"POST", "/v1/executions", execute_ticket, {"detach", "wait_for_approval"}},
      {"POST", "/v1/runs", run_task, {"output", "wait_for_approval"}},
      {"GET", "/v1/runs/{id}", report_run},
  };
}

}  // namespace provost::rest
