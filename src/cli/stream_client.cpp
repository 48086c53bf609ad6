#include "cli/stream_client.h"

#include <unistd.h>

#include "base/http/problem.h"
#include "cli/approval_wait.h"
#include "cli/client.h"
#include "cli/reply.h"

namespace provost::cli {
namespace {

// Whoever stopped the daemon may be about to start it in a way of their own.
constexpr Duration wait_before_starting_daemon = std::chrono::seconds(5);
constexpr Duration patience_with_restart = std::chrono::seconds(60);
constexpr Duration retry_interval = std::chrono::milliseconds(100);
constexpr int most_fruitless = 50;

// Whether a daemon that is stopping or starting, or a proxy in front of it, could be the cause.
bool may_pass(const Error& error) {
  const auto* problem = dynamic_cast<const http::Problem*>(&error);
  return problem == nullptr || problem->status() >= 502;
}

}  // namespace

std::string StreamEnds::query() const {
  return std::string("?input=") + (passes_input || input ? "true" : "false") +
         "&output=" + (wants_output ? "true" : "false");
}

http::Tunnel attach_to(const std::string& operation_id, const StreamEnds& ends,
                       const std::optional<Offsets>& offsets) {
  std::string target = operation_path(operation_id, "/attach") + ends.query();
  if (offsets) {
    target += "&stdout_offset=" + std::to_string(offsets->front()) +
              "&stderr_offset=" + std::to_string(offsets->back());
  }
  return Client().upgrade(target, {}, stream_protocol);
}

StreamClient::StreamClient(http::Tunnel tunnel, StreamEnds ends)
    : ends_(std::move(ends)), uplink_(std::make_shared<Uplink>(std::move(tunnel.socket))) {
  incoming_.feed(tunnel.received);
  struct sigaction ignore{};
  ignore.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &ignore, nullptr);
}

StreamClient::~StreamClient() {
  give_terminal_back();
}

Frame StreamClient::next() {
  while (true) {
    try {
      return next_on_this_connection();
    } catch (const http::ConnectionLost& error) {
      uplink_->rethrow_reason_for_hang_up();
      // A daemon that fails each time it is asked is not restarting.
      if (!owes_outcome_ || !acceptance_.lasting || ++fruitless_connections_ > most_fruitless) {
        throw;
      }
      reconnect(error.what());
    }
  }
}

Frame StreamClient::next_on_this_connection() {
  while (true) {
    const Frame frame = receive();
    switch (frame.type_as<ServerFrame>()) {
      case ServerFrame::accepted:
        accept(read_reply<Acceptance>(frame.payload));
        break;
      case ServerFrame::standard_output:
        take_output(Stream::standard_output, frame.payload);
        break;
      case ServerFrame::standard_error:
        take_output(Stream::standard_error, frame.payload);
        break;
      case ServerFrame::input_allowance:
        allow_input(frame.payload);
        break;
      case ServerFrame::input_taken:
        uplink_->note_input_taken(parse_count(frame.payload));
        break;
      case ServerFrame::input_closed:
        awaits_raw_mode_ = false;
        raw_mode_.reset();
        break;
      case ServerFrame::problem:
        raise_problem(frame.payload);
      case ServerFrame::observation:
        owes_outcome_ = false;
        pass_text(Stream::standard_output, std::string::npos);
        pass_text(Stream::standard_error, std::string::npos);
        give_terminal_back();
        return frame;
      case ServerFrame::step:
      case ServerFrame::report:
        return frame;
    }
  }
}

void StreamClient::remark_after_output(const std::string& message) {
  give_terminal_back();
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

void StreamClient::reconnect(const std::string& cause) {
  // A person sees what became of their keys. A program must not get its input with a gap in it.
  if (!uplink_->disconnect() && !acceptance_.terminal) {
    throw http::ConnectionLost(cause + " while input was on its way, and some may be missing; " +
                               "the command's input is left open, and `provost op cancel " +
                               acceptance_.operation_id + "` ends it");
  }
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    std::this_thread::sleep_for(retry_interval);
    uplink_->rethrow_reason_for_hang_up();
    const auto waited = std::chrono::steady_clock::now() - start;
    try {
      if (waited < wait_before_starting_daemon && !Client().reach_running_daemon()) {
        continue;
      }
      http::Tunnel tunnel = attach_to(acceptance_.operation_id, ends_, offsets_);
      incoming_ = {};
      incoming_.feed(tunnel.received);
      uplink_->connect(std::move(tunnel.socket), !acceptance_.terminal);
      return;
    } catch (const Error& error) {
      if (!may_pass(error) || waited > patience_with_restart) {
        throw http::ConnectionLost(cause + ", and a new one failed: " + error.what());
      }
    }
  }
}

void StreamClient::accept(const Acceptance& acceptance) {
  if (owes_outcome_ && acceptance.approval_id &&
      acceptance.approval_id != acceptance_.approval_id) {
    acceptance_.approval_id = acceptance.approval_id;
    remark_on_approval(*acceptance.approval_id);
  }
  // The first acceptance still holds after a reconnection.
  if (!std::exchange(owes_outcome_, true)) {
    acceptance_ = acceptance;
    if (acceptance.approval_id) {
      remark_on_approval(*acceptance.approval_id);
    }
    offsets_ = {acceptance.stdout_offset, acceptance.stderr_offset};
    if (acceptance.terminal && !ends_.output && isatty(STDOUT_FILENO) != 0) {
      screen_.emplace();
    }
  } else if (acceptance.terminal && !acceptance_.replayed) {
    send_terminal_size(*uplink_);
    return;
  }
  // Someone who only watches an earlier attempt can be interrupted like any other program.
  if (acceptance_.replayed) {
    ends_.passes_input = false;
    ends_.input = nullptr;
    return;
  }
  if (!signals_) {
    signals_.emplace(*uplink_, acceptance);
  }
  // Not yet, since Ctrl-C must still be a signal while the sandbox is being made.
  awaits_raw_mode_ = acceptance.terminal && ends_.passes_input && ends_.wants_output;
  // This also makes the program draw its screen again.
  if (acceptance.terminal && ends_.is_onlooker) {
    send_terminal_size(*uplink_);
  }
}

void StreamClient::lend_terminal() {
  if (std::exchange(awaits_raw_mode_, false)) {
    raw_mode_.emplace();
  }
}

void StreamClient::allow_input(std::string_view total) {
  lend_terminal();
  if (!input_ && ends_.input) {
    input_.emplace(uplink_, ends_.input);
  } else if (!input_) {
    input_.emplace(uplink_, acceptance_, ends_.detach_keys);
  }
  uplink_->allow_input(parse_count(total));
}

void StreamClient::take_output(Stream stream, std::string_view bytes) {
  std::uint64_t& offset = offsets_.at(static_cast<std::size_t>(stream));
  const std::uint64_t start = std::exchange(offset, offset + bytes.size());
  fruitless_connections_ = 0;
  lend_terminal();
  if (ends_.output) {
    ends_.output(stream, bytes);
    return;
  }
  if (is_text_) {
    // A frame can end within a character.
    std::string& text = open_line_.at(static_cast<std::size_t>(stream));
    const std::size_t end = bytes.rfind('\n');
    const std::size_t whole = end == std::string_view::npos ? 0 : text.size() + end + 1;
    text += bytes;
    pass_text(stream, whole);
    return;
  }
  if (!screen_ || stream != Stream::standard_output) {
    pass_output(stream, bytes);
    return;
  }
  screen_->observe(bytes);
  const std::size_t old =
      std::min(acceptance_.stdout_bytes - std::min(acceptance_.stdout_bytes, start), bytes.size());
  pass_output(stream, without_queries(bytes.substr(0, old)));
  pass_output(stream, bytes.substr(old));
}

void StreamClient::pass_text(Stream stream, std::size_t size) {
  std::string& text = open_line_.at(static_cast<std::size_t>(stream));
  pass_output(stream, printable_lines(std::string_view(text).substr(0, size)));
  text.erase(0, size);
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
    const bool has_hung_up = error.code() == EIO && acceptance_.detachable;
    if (owes_outcome_ && (has_hung_up || (error.code() == EPIPE && ends_.is_onlooker))) {
      is_broken_.at(index) = true;
      throw Detached(128 + (has_hung_up ? SIGHUP : SIGPIPE));
    }
    if (error.code() != EPIPE) {
      throw SystemError(error.code(), "write the command's", name_of(stream));
    }
    is_broken_.at(index) = true;
    uplink_->send_signal(SIGPIPE);
  }
}

void StreamClient::give_terminal_back() noexcept {
  try {
    if (screen_) {
      write_all(STDOUT_FILENO, screen_->undo());
    }
  } catch (const std::exception&) {
    screen_.reset();  // the terminal is gone
  }
  raw_mode_.reset();
}

void StreamClient::raise_problem(std::string_view json_text) const {
  const http::Problem problem = http::Problem::parse(500, json_text);
  if (owes_outcome_) {
    throw http::ConnectionLost(problem.what());
  }
  throw http::Problem(problem);
}

}  // namespace provost::cli
