#include "cli/stream_client.h"

#include <unistd.h>

#include "base/http/problem.h"
#include "cli/flag_values.h"
#include "cli/reply.h"

namespace provost::cli {

StreamClient::StreamClient(http::Tunnel tunnel)
    : uplink_(std::make_shared<Uplink>(std::move(tunnel.socket))) {
  incoming_.feed(tunnel.received);
  struct sigaction ignore{};
  ignore.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &ignore, nullptr);
}

Frame StreamClient::next() {
  while (true) {
    const Frame frame = receive();
    switch (frame.type_as<ServerFrame>()) {
      case ServerFrame::accepted:
        accept(read_reply<Acceptance>(frame.payload));
        break;
      case ServerFrame::standard_output:
        pass_output(Stream::standard_output, frame.payload);
        break;
      case ServerFrame::standard_error:
        pass_output(Stream::standard_error, frame.payload);
        break;
      case ServerFrame::input_allowance:
        allow_input(frame.payload);
        break;
      case ServerFrame::problem:
        raise_problem(frame.payload);
      case ServerFrame::observation:
        owes_outcome_ = false;
        return frame;
      case ServerFrame::step:
      case ServerFrame::report:
        return frame;
    }
  }
}

void StreamClient::remark_after_output(const std::string& message) {
  const auto [output_is_mid_line, error_is_mid_line] = is_mid_line_;
  const bool needs_break = error_is_mid_line || (output_is_mid_line && isatty(STDOUT_FILENO) != 0);
  if (needs_break) {
    pass_output(Stream::standard_error, "\n");
  }
  is_mid_line_ = {};
  remark(message);
}

Frame StreamClient::receive() {
  while (true) {
    if (const std::optional<Frame> frame = incoming_.next()) {
      return *frame;
    }
    try {
      if (incoming_.feed_from(uplink_->socket())) {
        continue;
      }
    } catch (const SystemError& error) {
      throw http::ConnectionLost(error.what());
    }
    throw http::ConnectionLost("the connection to the daemon was lost");
  }
}

void StreamClient::accept(const Acceptance& acceptance) {
  owes_outcome_ = true;
  // Someone who only watches an earlier attempt can be interrupted like any other program.
  if (!acceptance.replayed && !signals_) {
    signals_.emplace(*uplink_);
  }
}

void StreamClient::allow_input(std::string_view total) {
  if (!input_) {
    input_.emplace(uplink_);
  }
  input_->allow(parse_count(total));
}

void StreamClient::pass_output(Stream stream, std::string_view bytes) {
  const auto index = static_cast<std::size_t>(stream);
  if (is_broken_.at(index) || bytes.empty()) {
    return;
  }
  try {
    write_all(stream == Stream::standard_output ? STDOUT_FILENO : STDERR_FILENO, bytes);
    is_mid_line_.at(index) = !bytes.ends_with('\n');
  } catch (const SystemError& error) {
    if (error.code() != EPIPE) {
      throw SystemError(error.code(), "write the command's", name_of(stream));
    }
    is_broken_.at(index) = true;
    uplink_->send_signal(SIGPIPE);
  }
}

void StreamClient::raise_problem(std::string_view json_text) const {
  const http::Problem problem = http::Problem::parse(500, json_text);
  if (owes_outcome_) {
    throw http::ConnectionLost(problem.what());
  }
  throw http::Problem(problem);
}

}  // namespace provost::cli
