#include "guest/guest.h"

#include <malloc.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/codec.h"
#include "base/unix_socket.h"
#include "guest/processes.h"

namespace provost {
namespace {

constexpr std::chrono::seconds idle_time_before_shrinking(1);
constexpr Duration longest_wait = std::chrono::hours(1);

// Where each part's descriptors are among those watched.
constexpr std::size_t signals_place = DaemonLink::socket_count;
constexpr std::size_t renames_place = signals_place + 1;
constexpr std::size_t outbound_place = renames_place + 1;
constexpr std::size_t commands_place = outbound_place + Outbound::socket_count;

Descriptor watch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGIO);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(
      check_call(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), "watch for children"));
}

// 0 if there is none. It is left to be reaped.
pid_t find_ended_child() {
  siginfo_t child{};
  waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL);
  return child.si_pid;
}

}  // namespace

Guest::Guest(Descriptor& daemon, Containment containment)
    : link_(daemon),
      settings_(std::move(containment.settings)),
      renames_(std::move(containment.renames), settings_),
      disk_(settings_),
      signals_(watch_signals()),
      outbound_(std::move(containment.capture), std::move(containment.ssh_agent), link_.outbox()),
      around_{settings_, disk_, link_.outbox()},
      commands_(around_, outbound_),
      is_remote_(containment.door),
      warden_(disk_) {
  if (is_remote_) {
    link_.listen_on(std::move(containment.door), std::move(containment.key_hash));
  }
}

void Guest::serve() {
  link_.outbox() =
      encode_frame(GuestFrame::ready, to_json_text(GuestReady{guest_protocol_version}));
  flush();
  while (link_.is_connected() || (is_living() && !lifetime_->has_expired())) {
    wait();
    serve_descriptors();
    if (stands_down_ && link_.outbox().empty()) {
      return;
    }
    if (is_living()) {
      if (lifetime_->has_lost_files()) {
        return;
      }
      advance_living();
    }
    commands_.advance();
    commands_.report();
    flush();
    if (stands_down_ && link_.outbox().empty()) {
      return;
    }
  }
}

void Guest::wait() {
  watched_.assign(commands_place, {.fd = -1});
  link_.watch(std::span(watched_).first<DaemonLink::socket_count>(), outbound_.has_handover());
  watched_[signals_place] = {signals_.get(), POLLIN};
  watched_[renames_place] = {renames_.descriptor(), POLLIN};
  outbound_.watch(std::span(watched_).subspan<outbound_place, Outbound::socket_count>());
  commands_.watch(watched_);

  const auto next = std::min({commands_.next_step(), outbound_.next_step(), warden_.next_step(),
                              freezer_.next_step(), shrink_at_,
                              is_living() ? lifetime_->next_step() : Clock::time_point::max()});
  const auto timeout =
      std::clamp(std::chrono::ceil<Duration>(next - Clock::now()), Duration::zero(), longest_wait);
  const auto call = [&] {
    return poll(watched_.data(), watched_.size(), static_cast<int>(timeout.count()));
  };
  if (check_call(retry_interrupted(call), "poll") > 0 && is_living()) {
    shrink_at_ = Clock::now() + idle_time_before_shrinking;
  }
}

void Guest::serve_descriptors() {
  commands_.serve(std::span(watched_).subspan(commands_place));
  outbound_.serve(std::span(watched_).subspan<outbound_place, Outbound::socket_count>());
  if ((watched_[renames_place].revents & POLLIN) != 0) {
    renames_.serve_one();
  }
  if (watched_[signals_place].revents != 0) {
    reap();
  }
  if ((watched_[0].revents & ~POLLOUT) != 0) {
    if (!link_.receive([this](const Frame& frame) { handle(frame); })) {
      switch_daemon({});
    }
  } else if (watched_[1].revents != 0) {
    if (Descriptor stream = link_.accept()) {
      switch_daemon(std::move(stream));
      stands_down_ = !is_living();
      if (is_living()) {
        greet();
      }
    }
  }
}

void Guest::handle(const Frame& frame) {
  switch (frame.type_as<GuestFrame>()) {
    case GuestFrame::start: {
      auto start = from_json_text<CommandStart>(frame.payload, "the command");
      std::vector<Descriptor> cgroup_files = link_.take_descriptors(start.cgroup_files);
      commands_.start(frame.channel, std::move(start), std::move(cgroup_files));
      break;
    }
    case GuestFrame::forget:
      commands_.forget(frame.payload);
      break;
    case GuestFrame::live_on:
      live_on(frame);
      break;
    case GuestFrame::set_expiry:
      lifetime_.value().set_expiry(from_json_text<Expiry>(frame.payload, "the expiry").at);
      commands_.set_expired(lifetime_->has_expired());
      break;
    case GuestFrame::stand_down:
      stands_down_ = true;
      break;
    case GuestFrame::set_network:
      outbound_.set_network(!frame.payload.empty());
      break;
    case GuestFrame::freeze:
      commands_.set_frozen(true);
      freezer_.freeze();
      freeze_requests_.push_back(frame.channel);
      break;
    case GuestFrame::thaw:
      answer_freeze_requests("it was thawed meanwhile");
      freezer_.thaw();
      commands_.set_frozen(false);
      answer(frame.channel);
      break;
    case GuestFrame::connect: {
      const auto request = from_json_text<InsidePort>(frame.payload, "the port");
      if (const int failure = outbound_.hand_over_port(frame.channel, request); failure != 0) {
        answer(frame.channel, std::strerror(failure));
      }
      break;
    }
    default:
      commands_.handle(frame);
  }
}

void Guest::live_on(const Frame& frame) {
  if (!is_remote_) {
    link_.listen_on(std::move(link_.take_descriptors(1).front()), "");
  }
  around_.tags.emplace();
  lifetime_.emplace(settings_.storage_folder);
  lifetime_->set_expiry(from_json_text<Expiry>(frame.payload, "the expiry").at);
  greet();
}

void Guest::reap() {
  for (signalfd_siginfo signal{}; read(signals_.get(), &signal, sizeof signal) > 0;) {
    if (signal.ssi_signo == SIGIO && is_living()) {
      lifetime_->note_removal();
    }
  }
  while (const pid_t pid = find_ended_child()) {
    RunningCommand* owner = commands_.find_owner(pid);
    int status = 0;
    rusage usage{};
    // A child that has asked to be traced is reported when it stops, too.
    if (wait4(pid, &status, WNOHANG | __WALL, &usage) != pid || WIFSTOPPED(status)) {
      continue;
    }
    renames_.note_exit(pid);
    if (owner != nullptr) {
      owner->note_exit(pid, status, usage);
    }
  }
}

void Guest::advance_living() {
  commands_.set_expired(lifetime_->has_expired());
  freezer_.advance();
  if (freezer_.is_settled()) {
    answer_freeze_requests();
  } else if (freezer_.has_stalled()) {
    answer_freeze_requests("one of its processes does not stop");
  }
  if (const std::optional<ProcessTree> writer = warden_.advance()) {
    commands_.kill_tree(*writer, EndReason::disk_limit);
  }
  const bool was_busy = reported_activity_ && reported_activity_->is_busy;
  report_activity();
  if ((was_busy || reported_activity_->is_busy) && !(freezer_.is_on() && freezer_.is_settled())) {
    warden_.note_activity();
  }
  if (Clock::now() >= shrink_at_) {
    shrink_at_ = Clock::time_point::max();
    link_.shrink();
    around_.block.reset();
    malloc_trim(0);
  }
}

void Guest::report_activity() {
  const GuestActivity activity{.is_busy = any_process_left(), .is_frozen = freezer_.is_on()};
  if (std::exchange(reported_activity_, activity) != activity) {
    link_.outbox() += encode_frame(GuestFrame::activity, to_json_text(activity));
  }
}

void Guest::answer(std::uint32_t channel, std::string_view failure) {
  report_activity();
  link_.outbox() += encode_frame(GuestFrame::done, failure, channel);
}

void Guest::answer_freeze_requests(std::string_view failure) {
  for (const std::uint32_t channel : std::exchange(freeze_requests_, {})) {
    answer(channel, failure);
  }
}

void Guest::switch_daemon(Descriptor stream) {
  outbound_.lose_daemon();
  if (is_living()) {
    commands_.lose_daemon();
  }
  freeze_requests_.clear();
  link_.switch_to(std::move(stream));
}

void Guest::greet() {
  widen_socket(link_.stream());
  reported_activity_.reset();
  outbound_.renew_reports();
  report_activity();
  link_.outbox() +=
      encode_frame(GuestFrame::attached, to_json_text(GuestReady{guest_protocol_version}));
}

void Guest::flush() {
  if (!link_.flush()) {
    switch_daemon({});
  }
  if (link_.outbox().empty()) {
    // Without a daemon that fails, which closes the connection.
    outbound_.hand_over(link_.stream());
  }
}

}  // namespace provost
