#include "guest/probes.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/http/client.h"
#include "base/text.h"
#include "execution/providers/local/containment/loopback.h"
#include "execution/providers/local/containment/plan.h"
#include "guest/inner_ports.h"
#include "guest/process_tree.h"
#include "guest/processes.h"

namespace provost {
namespace {

Descriptor connect_to_port(std::uint16_t port) {
  for (const bool is_ipv6 : {false, true}) {
    Descriptor connection = start_loopback_connection(port, is_ipv6);
    pollfd connected{connection.get(), POLLOUT};
    if (connection && poll(&connected, 1, -1) == 1 && (connected.revents & POLLERR) == 0) {
      check_call(fcntl(connection.get(), F_SETFL, 0), "make a socket block");
      return connection;
    }
  }
  throw Error("nothing listens on port " + std::to_string(port));
}

void probe_http(const Probe& probe) {
  const std::string host = "localhost:" + std::to_string(probe.port);
  http::Call call(connect_to_port(probe.port), {"GET", probe.subject, {{"Host", host}}});
  const std::string request = "GET http://" + host + probe.subject;
  const int status = call.head().status;
  if (status < 200 || status >= 400) {
    throw Error(request + " answered " + std::to_string(status));
  }
  if (probe.kind == ProbeKind::cdp &&
      call.body().find("\"webSocketDebuggerUrl\"") == std::string::npos) {
    throw Error(request + " names no webSocketDebuggerUrl");
  }
}

// By the kernel's name for it, which is cut to 15 bytes, or by the file name of its program or,
// after an interpreter, of its script. A zombie has no arguments.
bool is_named(pid_t pid, const std::string& name) {
  const std::string folder = folder_of_process(pid);
  std::vector<std::string> arguments = split(read_process_file(folder + "/cmdline"), '\0');
  arguments.resize(std::min<std::size_t>(arguments.size(), 2));
  const auto is_match = [&](const std::string& argument) {
    return argument == name || argument.ends_with("/" + name);
  };
  return std::ranges::any_of(arguments, is_match) ||
         (!arguments.empty() && trim(read_process_file(folder + "/comm")) == name);
}

void probe_process(const std::string& name) {
  const auto is_match = [&](pid_t pid) {
    const std::optional<ProcessTree> tree = ProcessTree::of(pid);
    return tree && !tree->is_of_own_program() && is_named(pid, name);
  };
  if (std::ranges::none_of(list_processes(), is_match)) {
    throw Error("no process is named " + in_backticks(name));
  }
}

void claim(bool holds, const std::string& what) {
  if (!holds) {
    throw Error("it does not hold that " + what);
  }
}

std::uint64_t permitted_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held{};
  check_call(syscall(SYS_capget, &header, held.data()), "read capabilities");
  return held[0].permitted | (std::uint64_t{held[1].permitted} << 32);
}

// Root in an image may have those that reach only the image's own files and processes.
std::uint64_t capabilities_for_image() {
  std::uint64_t set = 0;
  for (const int capability :
       {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL, CAP_SETGID, CAP_SETUID,
        CAP_SETPCAP, CAP_SETFCAP, CAP_NET_BIND_SERVICE, CAP_AUDIT_WRITE}) {
    set |= std::uint64_t{1} << capability;
  }
  return set;
}

bool can_open(const std::string& path) {
  return static_cast<bool>(Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC)));
}

}  // namespace

void run_probe(const Probe& probe) {
  if (probe.kind == ProbeKind::tcp) {
    connect_to_port(probe.port);
  } else if (probe.kind == ProbeKind::process) {
    probe_process(probe.subject);
  } else if (probe.kind == ProbeKind::file) {
    check_call(access(probe.subject.c_str(), F_OK), "find", probe.subject);
  } else {
    probe_http(probe);
  }
}

void check_confinement(bool is_in_image, std::span<const std::string> forbidden) {
  claim(outward_interfaces().empty(), "loopback is the only network interface");
  claim((permitted_capabilities() & ~(is_in_image ? capabilities_for_image() : 0)) == 0,
        "commands have no capabilities beyond those declared");
  claim(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1, "commands can gain no privileges");
  claim(prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == 2, "a seccomp filter is on");
  claim(unshare(CLONE_NEWUSER) < 0, "commands can make no user namespace");
  claim(!can_open("/proc/1/root") && !can_open("/proc/1/fd/0"),
        "commands cannot reach into the guest");
  claim(!can_open(std::string(private_folder) + "/files"),
        "commands cannot reach the workspace's layers");
  for (const std::string& entry : forbidden) {
    const std::string path = entry.substr(entry.find('/'));
    const auto status = status_of(path);
    claim(!status || entry != std::to_string(status->st_dev) + ":" +
                                  std::to_string(status->st_ino) + ":" + path,
          "Provost's own " + path + " is out of reach");
  }
}

}  // namespace provost
