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
#include "execution/providers/local/containment/helper_program.h"
#include "execution/providers/local/containment/loopback.h"
#include "execution/providers/local/containment/privileges.h"
#include "execution/providers/local/containment/syscall_filter.h"

namespace provost {
namespace {

// The daemon sends nothing but the plan until the guest is ready, so no later frame is read here.
class PlanReceiver {
 public:
  explicit PlanReceiver(int socket) : socket_(socket) {}

  std::vector<Descriptor>& descriptors() { return descriptors_; }

  template <class Plan>
  Plan receive() {
    std::optional<Frame> frame = decoder_.next();
    for (; !frame; frame = decoder_.next()) {
      std::array<char, 8 * kibibyte> block;
      const std::size_t count = receive_with_descriptors(socket_, block, descriptors_);
      if (count == 0) {
        throw Error("the daemon sent no plan");
      }
      decoder_.feed({block.data(), count});
    }
    return from_json_text<Plan>(frame->payload, "the sandbox's plan");
  }

 private:
  int socket_;
  FrameDecoder decoder_;
  std::vector<Descriptor> descriptors_;
};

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

void require(const Capture& capture) {
  if (!capture.failure.empty()) {
    throw Error(capture.failure);
  }
}

GuestRole role_in(const WorkspacePlan& plan) {
  if (plan.helper) {
    return GuestRole::helper;
  }
  const std::optional<ImageSettings>& image = plan.guest.image;
  return image && !image->has_one_id ? GuestRole::many_users : GuestRole::one_user;
}

}  // namespace

Containment contain(int socket) {
  // Nothing that can fail comes before the plan: until it is sent, the daemon is not listening.
  PlanReceiver receiver(socket);
  const auto system = receiver.receive<SystemPlan>();
  umask(022);
  name_host();
  bring_up_loopback();
  forbid_core_dumps();
  join_cgroups(std::span(receiver.descriptors()).first(system.cgroup_files));
  keep_to_processors(system.processors);
  become_sandbox_user(system.drop_groups);
  Capture capture = capture_connections();
  begin_file_tree();
  extend_file_tree(system.placements, receiver.descriptors());
  narrow_bounding_set();
  install_allowlist();
  write_all(socket,
            encode_frame(GuestFrame::ready, to_json_text(GuestReady{guest_protocol_version})));

  auto workspace = receiver.receive<WorkspacePlan>();
  Descriptor ssh_agent;
  if (workspace.needs_network) {
    require(capture);
    ssh_agent = listen_in_file_tree(ssh_agent_socket);
  }
  extend_file_tree(workspace.placements, receiver.descriptors(), workspace.hide);
  enter_file_tree();
  keep_only_guest_privileges(role_in(workspace));
  const bool has_image = workspace.guest.image.has_value();
  const bool has_overlays =
      !workspace.guest.base_folder.empty() || !workspace.guest.lower_views.empty();
  Descriptor renames = forbid_set_up_calls(has_overlays, has_image);
  if (workspace.helper) {
    run_helper_program(socket, *workspace.helper, receiver.descriptors());
  }
  return {std::move(workspace.guest), std::move(renames), std::move(capture), std::move(ssh_agent)};
}

}  // namespace provost
