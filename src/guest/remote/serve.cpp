#include <fcntl.h>
#include <grp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include <climits>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "execution/providers/local/containment/loopback.h"
#include "execution/providers/local/containment/privileges.h"
#include "execution/providers/local/containment/syscall_filter.h"
#include "guest/door.h"
#include "guest/guest.h"
#include "guest/processes.h"
#include "guest/remote/programs.h"

namespace provost {
namespace {

// An engine's TERM comes from outside the pid namespace. A command that has filled the queue of
// signals can pretend that, so the status is one after which the guest is started again.
void end_when_engine_asks() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int, siginfo_t* sent, void*) {
    if (sent->si_code == SI_USER && sent->si_pid == 0) {
      _exit(128 + SIGTERM);
    }
  };
  sigaction(SIGTERM, &action, nullptr);
}

Capture capture_somehow(const ServeOptions& options) {
  if (options.fenced_port != 0) {
    return take_redirected_connections(options.fenced_port);
  }
  try {
    if (!options.is_lodger) {
      bring_up_loopback();
      if (Capture capture = capture_connections(); capture.failure.empty()) {
        return capture;
      }
    }
  } catch (const SystemError&) {
    return capture_as_proxy();  // as under gVisor
  }
  return capture_as_proxy();
}

void make_lodging() {
  umask(022);
  for (const std::string_view name : {workspace_mount, remote_home, remote_storage}) {
    const std::string folder(name);
    make_folders(folder, 0755);
    check_call(geteuid() == 0 ? chown(folder.c_str(), remote_uid, remote_uid) : 0, "take over",
               folder);
  }
  check_call(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), "adopt orphans");
}

void confine_self() {
  umask(022);
  const rlimit none{};
  check_call(setrlimit(RLIMIT_CORE, &none), "forbid core dumps");
  if (geteuid() == 0) {
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) {
      ++capability;
    }
    check_call(setgroups(0, nullptr), "drop root's groups");
    check_call(setresgid(remote_uid, remote_uid, remote_uid), "become the sandbox's group");
    check_call(setresuid(remote_uid, remote_uid, remote_uid), "become the sandbox's user");
  }
  drop_all_privileges();
  check_call(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
  check_call(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing the guest");
  install_allowlist();
  forbid_set_up_calls(false, false);
}

Descriptor copy_of(const Descriptor& descriptor) {
  return descriptor ? duplicate(descriptor.get()) : Descriptor();
}

void tell_of_proxy(const Descriptor& proxy, std::vector<std::string>& variables) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  check_call(getsockname(proxy.get(), reinterpret_cast<sockaddr*>(&address), &size), "find a port");
  const std::string url = "=http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  for (const char* name : {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"}) {
    variables.push_back(name + url);
  }
  variables.insert(variables.end(), {"no_proxy=localhost,127.0.0.1,::1", "NODE_USE_ENV_PROXY=1"});
}

class RemoteGuest {
 public:
  explicit RemoteGuest(const ServeOptions& options)
      : options_(options), capture_(capture_somehow(options)) {}

  void serve() const {
    while (wait_readable(door_.get(), longest_remote_wait)) {
      for (Descriptor daemon = admit_at_door(door_.get(), options_.key_hash); daemon;) {
        serve_one(daemon);
        end_processes();
        shutdown(capture_.refusals ? capture_.connections.get() : -1, SHUT_RD);
      }
    }
  }

 private:
  // The stream stays open only if the guest was told to stand down, or another has displaced it.
  void serve_one(Descriptor& daemon) const {
    try {
      if (const std::optional<RemotePlan> plan = ask_for_plan(daemon)) {
        Guest(daemon, follow(*plan)).serve();
        return;
      }
    } catch (const std::exception& error) {
      const std::string frame =
          encode_frame(GuestFrame::failed, to_json_text(GuestFailure{error.what()}));
      send(daemon.get(), frame.data(), frame.size(), MSG_NOSIGNAL);
    }
    daemon.close();
  }

  // The daemon sends nothing more until the guest is ready. Nothing if it leaves first.
  std::optional<RemotePlan> ask_for_plan(Descriptor& daemon) const {
    const std::string ready =
        encode_frame(GuestFrame::ready, to_json_text(GuestReady{guest_protocol_version}));
    write_all(daemon.get(), ready);
    FrameDecoder decoder;
    while (decoder.feed_from(daemon.get())) {
      if (const std::optional<Frame> frame = decoder.next()) {
        return from_json_text<RemotePlan>(frame->payload, "the guest's plan");
      }
      std::array<pollfd, 2> watched{{{daemon.get(), POLLIN}, {door_.get(), POLLIN}}};
      poll(watched.data(), watched.size(), -1);
      if (Descriptor next = admit_at_door(door_.get(), options_.key_hash)) {
        daemon = std::move(next);
        decoder = {};
        write_all(daemon.get(), ready);
      }
    }
    return std::nullopt;
  }

  Containment follow(const RemotePlan& plan) const {
    if (const std::vector<std::string> open = outward_interfaces();
        !open.empty() && !options_.is_lodger) {
      throw Error("it has a way out that is not the gateway: the interface " + join(open, ", ") +
                  " is up");
    }
    chmod(plan.guest.storage_folder.c_str(), 0755);  // a command may have closed it
    // Commands may have done anything to this folder, and saving their work must not depend on it.
    Descriptor ssh_agent;
    if (!plan.gateway_files.empty()) {
      make_folders(plan.gateway_folder, 0755);
      for (const auto& [name, content] : plan.gateway_files) {
        remove_tree(path_below(plan.gateway_folder, name));
        write_file(path_below(plan.gateway_folder, name), from_base64(content).value_or(""), 0444);
      }
      const std::string socket =
          plan.gateway_folder + std::string(ssh_agent_socket.substr(gateway_folder.size()));
      remove_tree(socket);
      ssh_agent = listen_on_path(socket);
    }
    Containment containment{.settings = plan.guest,
                            .capture = {.connections = copy_of(capture_.connections),
                                        .lookups = copy_of(capture_.lookups),
                                        .refusals = copy_of(capture_.refusals),
                                        .is_proxy = capture_.is_proxy},
                            .ssh_agent = std::move(ssh_agent),
                            .door = copy_of(door_),
                            .key_hash = options_.key_hash};
    if (capture_.is_proxy) {
      tell_of_proxy(capture_.connections, containment.settings.variables);
    }
    return containment;
  }

  static void end_processes() {
    while (any_process_left()) {
      signal_all(SIGKILL);
      std::this_thread::sleep_for(Duration(1));
      while (waitpid(-1, nullptr, WNOHANG | __WALL) > 0) {
      }
    }
  }

  const ServeOptions& options_;
  Capture capture_;
  Descriptor door_ = open_door();
};

}  // namespace

void serve_remotely(const ServeOptions& options) {
  if (options.is_lodger) {
    make_lodging();
  } else if (getpid() != 1) {
    throw Error("the guest must be the first process of its container; turn off the engine's init");
  }
  check_call(close_range(3, INT_MAX, 0), "close the engine's descriptors");
  // A command's descriptors are moved to the lowest numbers, so none of them may have one already.
  const Descriptor lowest = open_file("/dev/null", O_RDWR);
  end_when_engine_asks();
  const RemoteGuest guest(options);
  confine_self();
  // Until here, the engine's log gets the reason for a failure.
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    check_call(dup2(lowest.get(), standard), "let go of the engine's log");
  }
  guest.serve();
}

}  // namespace provost
