#include "guest/guest.h"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/codec.h"
#include "base/files.h"

namespace provost {
namespace {

// With this much unsent, a command's output is left in its pipes, and it waits.
constexpr std::size_t fullest_outbox = 256 * kibibyte;

Descriptor watch_children() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(
      check_call(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), "watch for children"));
}

}  // namespace

Guest::Guest(int daemon, Containment containment)
    : daemon_(daemon),
      settings_(std::move(containment.settings)),
      renames_(std::move(containment.renames), settings_),
      disk_(settings_),
      child_signals_(watch_children()),
      outbound_(std::move(containment.capture), std::move(containment.ssh_agent), outbox_) {
  set_nonblocking(daemon_);
}

void Guest::serve() {
  outbox_ = encode_frame(GuestFrame::ready, to_json_text(GuestReady{guest_protocol_version}));
  while (flush()) {
    std::array<pollfd, 3 + Outbound::socket_count + RunningCommand::pipe_count> watched{};
    watched.fill({.fd = -1});
    const bool is_all_sent = outbox_.empty() && !outbound_.has_handover();
    watched[0] = {daemon_, static_cast<short>(is_all_sent ? POLLIN : POLLIN | POLLOUT)};
    watched[1] = {child_signals_.get(), POLLIN};
    watched[2] = {renames_.descriptor(), POLLIN};
    const auto pipes = std::span(watched).last<RunningCommand::pipe_count>();
    const auto sockets = std::span(watched).subspan<3, Outbound::socket_count>();
    if (command_) {
      // A handover needs an empty outbox, which endless output would never leave it.
      command_->watch_pipes(pipes, outbox_.size() < fullest_outbox && !outbound_.has_handover());
      outbound_.watch(sockets);
    }
    const int timeout = time_to_wait();
    check_call(retry_interrupted([&] { return poll(watched.data(), watched.size(), timeout); }),
               "poll");

    if (command_) {
      command_->serve_pipes(pipes);
      outbound_.serve(sockets);
    }
    if ((watched[2].revents & POLLIN) != 0) {
      renames_.serve_one();
    }
    if (watched[1].revents != 0) {
      reap();
    }
    if ((watched[0].revents & ~POLLOUT) != 0 && !receive()) {
      return;
    }
    processes_are_gone_ = command_ && command_->advance();
    if (processes_are_gone_ && outbound_.drain()) {
      report_end();
    }
  }
}

int Guest::time_to_wait() const {
  if (!command_) {
    return -1;
  }
  const bool can_drain = processes_are_gone_ && !outbound_.has_handover();
  return can_drain ? 0 : static_cast<int>(command_->time_to_next_step().count());
}

bool Guest::receive() {
  if (!decoder_.feed_from(daemon_)) {
    return false;
  }
  while (const std::optional<Frame> frame = decoder_.next()) {
    handle(*frame);
  }
  return true;
}

void Guest::handle(const Frame& frame) {
  const auto type = frame.type_as<GuestFrame>();
  if (type == GuestFrame::start) {
    if (command_) {
      throw Error("a command is already running");
    }
    const auto start = from_json_text<CommandStart>(frame.payload, "the command");
    outbound_.begin(frame.channel, start.has_network);
    command_.emplace(frame.channel, start, settings_, disk_, outbox_);
    return;
  }
  // Frames for a command that has just ended cross its `ended` on the way.
  if (!command_ || frame.channel != command_->number()) {
    return;
  }
  if (type == GuestFrame::input) {
    command_->add_input(frame.payload);
  } else if (type == GuestFrame::end_input) {
    command_->end_input();
  } else if (type == GuestFrame::signal && !frame.payload.empty()) {
    command_->signal(frame.payload.front());
  } else if (type == GuestFrame::cancel) {
    command_->stop(EndReason::cancelled);
  }
}

void Guest::reap() {
  signalfd_siginfo ignored{};
  while (read(child_signals_.get(), &ignored, sizeof ignored) > 0) {
  }
  int status = 0;
  rusage usage{};
  for (pid_t pid = 0; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
    renames_.note_exit(pid);
    if (command_) {
      command_->note_exit(pid, status, usage);
    }
  }
}

void Guest::report_end() {
  const auto is_touched = [](const std::string& folder) {
    return !list_folder(open_folder(folder).get()).empty();
  };
  Ending ending = command_->conclude();
  ending.network_attempts = ending.succeeded() ? 0 : outbound_.count_refusals();
  outbound_.end();
  const CommandEnd end{ending, std::ranges::any_of(settings_.change_folders, is_touched),
                       command_->start_failure()};
  outbox_ += encode_frame(GuestFrame::ended, to_json_text(end), command_->number());
  command_.reset();
}

bool Guest::flush() {
  if (!outbox_.empty()) {
    const ssize_t count = send(daemon_, outbox_.data(), outbox_.size(), MSG_NOSIGNAL);
    if (count < 0) {
      return errno == EAGAIN || errno == EINTR;
    }
    outbox_.erase(0, count);
  }
  if (outbox_.empty()) {
    outbound_.hand_over(daemon_);
  }
  return true;
}

}  // namespace provost
