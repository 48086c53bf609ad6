#include "execution/providers/local/containment/contain.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/codec.h"
#include "base/frame.h"
#include "base/unix_socket.h"
#include "execution/providers/local/containment/file_tree.h"
#include "execution/providers/local/containment/loopback.h"
#include "execution/providers/local/containment/privileges.h"
#include "execution/providers/local/containment/syscall_filter.h"

namespace provost {
namespace {

// The daemon sends nothing more until the guest is ready, so no later frame is read here.
SandboxPlan receive_plan(int socket, std::vector<Descriptor>& descriptors) {
  FrameDecoder decoder;
  std::array<char, 8 * kibibyte> block;
  while (const std::size_t count = receive_with_descriptors(socket, block, descriptors)) {
    decoder.feed({block.data(), count});
    if (const std::optional<Frame> frame = decoder.next()) {
      return from_json_text<SandboxPlan>(frame->payload, "the sandbox's plan");
    }
  }
  throw Error("the daemon sent no plan");
}

void join_cgroups(std::span<const Descriptor> task_files) {
  for (const Descriptor& file : task_files) {
    // A thread that moves itself does not wait for an RCU grace period, as a move by pid would.
    check_call(write(file.get(), "0", 1), "join a cgroup");
  }
  check_call(unshare(CLONE_NEWCGROUP), "make a cgroup namespace");
}

void name_host() {
  constexpr std::string_view name = "sandbox";
  check_call(sethostname(name.data(), name.size()), "set the host name");
}

// So that programs which count processors see the CPU limit.
void keep_to_processors(const std::vector<int>& processors) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int processor : processors) {
    CPU_SET(processor, &set);
  }
  if (!processors.empty()) {
    check_call(sched_setaffinity(0, sizeof set, &set), "choose processors");
  }
}

// A crash must not hand the sandbox's memory to the host's core dump handler.
void forbid_core_dumps() {
  const rlimit none{};
  check_call(setrlimit(RLIMIT_CORE, &none), "forbid core dumps");
}

}  // namespace

Containment contain(int socket) {
  // These need no plan, and run while the daemon is still making it.
  umask(022);
  name_host();
  bring_up_loopback();
  forbid_core_dumps();

  std::vector<Descriptor> descriptors;
  SandboxPlan plan = receive_plan(socket, descriptors);
  FileTree file_tree(plan, descriptors);

  join_cgroups(std::span(descriptors).first(plan.cgroup_files));
  file_tree.open_host_paths();
  become_sandbox_user(plan.drop_groups);
  file_tree.build();
  FileTree::enter();
  keep_to_processors(plan.processors);
  keep_only_guest_privileges();
  Descriptor renames = install_syscall_filter(plan.filter);
  return {std::move(plan.guest), std::move(renames)};
}

}  // namespace provost
