// The routes that reach a running command: its input, its signals and its terminal. They are for
// whoever may cancel it.

#include <algorithm>

#include "api/rest/bodies.h"
#include "api/rest/call.h"
#include "api/rest/route.h"
#include "api/rest/stream_session.h"
#include "harness/profiles/profiles.h"
#include "harness/records.h"

namespace provost::rest {

void SignalRequest::validate() const {
  if (signal < 1 || signal > highest_signal) {
    throw Error(ErrorKind::invalid, "`signal` must be a number from 1 to 64");
  }
}

namespace {

// What is shown again of a terminal's output if no offset is asked for.
constexpr std::uint64_t recent_output = 64 * kibibyte;

[[noreturn]] void refuse(const Call& call, const std::string& complaint) {
  throw Error(ErrorKind::conflict, "the operation " + call.id + " " + complaint);
}

Proposal proposal_of(const Call& call) {
  return call.backend.records.operation(call.caller, call.id).proposal;
}

bool has_terminal(const Call& call) {
  const Proposal proposal = proposal_of(call);
  return proposal.exec() != nullptr && proposal.exec()->terminal;
}

std::shared_ptr<LiveOperation> attached_operation(const Call& call) {
  call.backend.harness.require_here(call.caller, call.id);
  std::shared_ptr<LiveOperation> operation = call.backend.harness.attach(call.caller, call.id);
  call.backend.harness.profiles().require_right_to_steer(call.caller, call.id);
  return operation;
}

std::shared_ptr<LiveOperation> running_operation(const Call& call) {
  std::shared_ptr<LiveOperation> operation = attached_operation(call);
  if (operation->progress().finished) {
    refuse(call, "has ended");
  }
  return operation;
}

void acknowledge(const Call& call) {
  call.reply(Acknowledgement{call.id});
}

void attach(Call& call) {
  if (!asks_for_stream(call.exchange.request().head)) {
    throw Error(ErrorKind::invalid, "this route needs `Upgrade: " + std::string(stream_protocol) +
                                        "`; without it, use /events and /input");
  }
  const Submission submission{.operation = attached_operation(call)};
  require_kept_output(*submission.operation);
  StreamSession::Wishes wishes{.input = call.query.flag("input"),
                               .output = call.query.flag("output", true),
                               .attaches = true};
  wishes.suit(proposal_of(call));
  const std::uint64_t printed = submission.operation->progress().output_bytes.front();
  const std::uint64_t usual = wishes.terminal ? printed - std::min(printed, recent_output) : 0;
  wishes.start.move_to(Stream::standard_output, call.query.number("stdout_offset").value_or(usual));
  wishes.start.move_to(Stream::standard_error, call.query.number("stderr_offset").value_or(0));
  StreamSession session(call, wishes);
  session.follow(submission);
  session.flush();
}

// Returns how much input there is room for, which is not zero.
std::size_t await_room(const Call& call, const LiveOperation& operation, const Wakeup& change) {
  while (true) {
    change.clear();
    const LiveOperation::Progress progress = operation.progress();
    if (!progress.input_is_open) {
      refuse(call, progress.finished ? "has ended"
                                     : "takes no more input; it stays open only after "
                                       "?detach=true&input=true, or with a terminal");
    }
    if (progress.input_waiting < LiveOperation::input_window) {
      return LiveOperation::input_window - progress.input_waiting;
    }
    call.exchange.wait_for(change.descriptor(), std::chrono::hours(1));
  }
}

void take_input(Call& call) {
  const bool is_last = call.query.flag("end");
  const std::shared_ptr<LiveOperation> operation = running_operation(call);
  const bool is_terminal = is_last && has_terminal(call);
  const std::shared_ptr<const Wakeup> change = operation->watch();
  std::string_view rest = call.exchange.request().body;
  do {
    const std::string_view part = rest.substr(0, await_room(call, *operation, *change));
    if (!operation->offer_input(part)) {
      refuse(call, "takes no more input");
    }
    rest.remove_prefix(part.size());
  } while (!rest.empty());
  if (is_terminal) {
    operation->type_end_of_input();
  } else if (is_last) {
    operation->close_input();
  }
  acknowledge(call);
}

void send_signal(Call& call) {
  const auto request = call.body<SignalRequest>();
  running_operation(call)->interrupts().signal(static_cast<int>(request.signal));
  acknowledge(call);
}

void resize(Call& call) {
  const auto size = call.body<TerminalSize>();
  validate_terminal_size(size);
  const std::shared_ptr<LiveOperation> operation = running_operation(call);
  if (!has_terminal(call)) {
    refuse(call, "has no terminal");
  }
  operation->interrupts().resize(size);
  acknowledge(call);
}

}  // namespace

std::vector<Route> attachment_routes() {
  return {
      {"POST",
       "/v1/operations/{id}/attach",
       attach,
       {"input", "output", "stdout_offset", "stderr_offset"}},
      {"POST", "/v1/operations/{id}/input", take_input, {"end"}},
      {"POST", "/v1/operations/{id}/signal", send_signal},
      {"POST", "/v1/operations/{id}/resize", resize},
  };
}

}  // namespace provost::rest
