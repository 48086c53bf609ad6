#include "api/rest/stream_session.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/http/socket.h"
#include "base/log.h"
#include "base/unix_socket.h"

namespace provost::rest {
namespace {

int signal_in(const Frame& frame) {
  const int number = frame.payload.size() == 1 ? static_cast<unsigned char>(frame.payload[0]) : 0;
  if (number < 1 || number > highest_signal) {
    throw Error(ErrorKind::invalid, "a signal frame must hold one byte from 1 to 64");
  }
  return number;
}

}  // namespace

void validate_terminal_size(const TerminalSize& size) {
  if (size.rows == 0 || size.columns == 0) {
    throw Error(ErrorKind::invalid, "`rows` and `columns` must be at least 1");
  }
}

void StreamSession::Wishes::suit(const Proposal& proposal) {
  const bool is_in_living_environment = !proposal.environment.reference.empty();
  terminal = proposal.exec() != nullptr && proposal.exec()->terminal;
  // Nobody else could finish an upload, and a watch is of use only to whoever reads it.
  const auto* file = std::get_if<FileAction>(&proposal.action);
  const bool needs_caller = file != nullptr && (input || file->verb == FileVerb::watch);
  detachable = attaches || terminal || proposal.call() != nullptr ||
               (is_in_living_environment && !needs_caller);
  lasting = is_in_living_environment && proposal.exec() != nullptr;
}

bool asks_for_stream(const http::Head& request) {
  if (request.lists("Upgrade", stream_protocol)) {
    return true;
  }
  if (request.field("Upgrade").value_or("").find("provost-stream") != std::string::npos) {
    throw Error(ErrorKind::invalid, "this server speaks only " + std::string(stream_protocol));
  }
  return false;
}

StreamSession::StreamSession(const Call& call, Wishes wishes) : call_(call), wishes_(wishes) {
  http::Exchange::Upgraded connection = call.exchange.upgrade(stream_protocol);
  socket_ = connection.socket;
  widen_socket(socket_);
  outgoing_ = std::move(connection.unsent);
  incoming_.feed(connection.received);
}

void StreamSession::follow(const Submission& submission) {
  const LiveOperation& operation = *submission.operation;
  const Acceptance acceptance{
      .operation_id = operation.operation_id(),
      .run_id = operation.run_id(),
      .replayed = !has_control(submission),
      .terminal = wishes_.terminal,
      .detachable = wishes_.detachable,
      .lasting = wishes_.lasting,
      .stdout_offset = wishes_.start.offset(Stream::standard_output),
      .stderr_offset = wishes_.start.offset(Stream::standard_error),
      .stdout_bytes = submission.is_new ? 0 : operation.progress().output_bytes.front(),
      .approval_id = wishes_.waits_for_approval ? operation.progress().approval_id : std::nullopt};
  send(ServerFrame::accepted, to_json_text(acceptance));
  try {
    if (!has_ended_) {
      send(ServerFrame::observation, to_json_text(relay(submission, acceptance)));
      return;
    }
  } catch (const http::ConnectionLost&) {
    has_ended_ = true;
  } catch (const std::exception& error) {
    send_problem(error);
  }
  wants_cancel_ = wants_cancel_ || !wishes_.detachable;
  cancel_if_wanted(submission);
}

void StreamSession::send(ServerFrame type, std::string_view payload) {
  if (!has_ended_) {
    append_frame(outgoing_, {.type = static_cast<std::uint8_t>(type), .payload = payload});
  }
}

void StreamSession::send_problem(const std::exception& error) {
  const http::Problem problem = http::Problem::from(error);
  if (problem.status() == 500) {
    log_line(std::string("a streamed request failed: ") + error.what());
  }
  send(ServerFrame::problem, problem.json_text());
  has_ended_ = true;
}

void StreamSession::flush() {
  http::send_all(socket_, std::string_view(outgoing_).substr(sent_));
  outgoing_.clear();
  sent_ = 0;
}

Observation StreamSession::relay(const Submission& submission, Acceptance acceptance) {
  LiveOperation& operation = *submission.operation;
  const std::shared_ptr<const Wakeup> change = operation.watch();
  Position position{.output = wishes_.start};
  while (true) {
    if (auto parked =
            wishes_.waits_for_approval ? std::nullopt : call_.observe_if_parked(operation)) {
      return std::move(*parked);
    }
    while (const std::optional<Frame> frame = incoming_.next()) {
      if (has_control(submission)) {
        obey(*frame, operation, position);
      }
    }
    cancel_if_wanted(submission);
    // More is read only once the last has left, which keeps memory flat.
    if (outgoing_.empty()) {
      change->clear();
      const LiveOperation::Progress progress = operation.progress();
      queue_news(submission, progress, position);
      if (outgoing_.empty() && progress.finished) {
        return call_.observe_now(operation);
      }
      if (progress.approval_id && progress.approval_id != acceptance.approval_id) {
        acceptance.approval_id = progress.approval_id;
        if (!wishes_.waits_for_approval) {
          continue;
        }
        send(ServerFrame::accepted, to_json_text(acceptance));
      }
    }
    transfer(*change);
  }
}

void StreamSession::queue_news(const Submission& submission,
                               const LiveOperation::Progress& progress, Position& position) {
  if (wishes_.input && has_control(submission) && !progress.finished) {
    queue_input_news(progress, position);
  }
  for (const Stream stream : {Stream::standard_output, Stream::standard_error}) {
    const std::string bytes =
        wishes_.output ? position.output.read(*submission.operation, stream, progress) : "";
    if (!bytes.empty()) {
      send(stream == Stream::standard_output ? ServerFrame::standard_output
                                             : ServerFrame::standard_error,
           bytes);
    }
  }
}

void StreamSession::queue_input_news(const LiveOperation::Progress& progress, Position& position) {
  constexpr std::size_t window = LiveOperation::input_window;
  const std::uint64_t allowance =
      position.input_received + window - std::min(window, progress.input_waiting);
  // In steps, so that typing does not cost a frame for each key.
  if (progress.input_is_open && progress.input_allowance > 0 &&
      allowance >= position.input_allowance + (window / 8)) {
    position.input_allowance = allowance;
    send(ServerFrame::input_allowance, std::to_string(allowance));
  }
  if (wishes_.terminal && progress.input_allowance > 0 && !progress.input_is_open &&
      !std::exchange(position.knows_input_is_closed, true)) {
    send(ServerFrame::input_closed, {});
  }
  if (wishes_.lasting && !wishes_.terminal && progress.input_waiting == 0 &&
      position.input_taken < position.input_received) {
    position.input_taken = position.input_received;
    send(ServerFrame::input_taken, std::to_string(position.input_taken));
  }
}

void StreamSession::transfer(const Wakeup& change) {
  const bool is_sending = !outgoing_.empty();
  std::array<pollfd, 2> watched{{
      {.fd = socket_, .events = static_cast<short>(is_sending ? POLLIN | POLLOUT : POLLIN)},
      {.fd = is_sending ? -1 : change.descriptor(), .events = POLLIN},
  }};
  check_call(retry_interrupted([&] { return poll(watched.data(), watched.size(), -1); }), "poll");
  const short events = watched[0].revents;
  if ((events & POLLERR) != 0 || ((events & ~POLLOUT) != 0 && !incoming_.feed_from(socket_))) {
    throw http::ConnectionLost("the client has left");
  }
  if ((events & POLLOUT) != 0) {
    sent_ += http::send_some(socket_, std::string_view(outgoing_).substr(sent_));
    if (sent_ == outgoing_.size()) {
      outgoing_.clear();
      sent_ = 0;
    }
  }
}

void StreamSession::obey(const Frame& frame, LiveOperation& operation, Position& position) {
  switch (frame.type_as<ClientFrame>()) {
    case ClientFrame::input:
      if (!wishes_.input) {
        throw Error(ErrorKind::invalid, "input needs ?input=true on POST /v1/operations");
      }
      position.input_received += frame.payload.size();
      if (position.input_has_ended || position.input_received > position.input_allowance) {
        throw Error(ErrorKind::invalid, "input was sent beyond its allowance or after its end");
      }
      operation.offer_input(frame.payload);
      return;
    case ClientFrame::end_of_input:
      if (std::exchange(position.input_has_ended, true)) {
        return;
      }
      if (wishes_.terminal) {
        operation.type_end_of_input();
      } else {
        operation.close_input();
      }
      return;
    case ClientFrame::resize: {
      const auto size = from_json_text<TerminalSize>(frame.payload, "the resize frame");
      validate_terminal_size(size);
      operation.interrupts().resize(size);
      return;
    }
    case ClientFrame::signal:
      operation.interrupts().signal(signal_in(frame));
      // There is no command yet that could decide what to make of it.
      wants_cancel_ = wants_cancel_ ||
                      (operation.progress().approval_id && operation.interrupts().asked_to_end());
      return;
    case ClientFrame::cancel:
      wants_cancel_ = true;
      return;
  }
  throw Error(ErrorKind::invalid, "frame type " + std::to_string(frame.type) + " is unknown");
}

bool StreamSession::has_control(const Submission& submission) const {
  return submission.is_new || wishes_.attaches;
}

void StreamSession::cancel_if_wanted(const Submission& submission) {
  LiveOperation& operation = *submission.operation;
  if (!wants_cancel_ || !has_control(submission) || operation.interrupts().cancelled() ||
      operation.progress().finished) {
    return;
  }
  try {
    call_.backend.harness.cancel(call_.caller, operation.operation_id());
  } catch (const std::exception& error) {
    log_line("cannot cancel " + operation.operation_id() + ": " + error.what());
    operation.interrupts().cancel();
  }
}

}  // namespace provost::rest
