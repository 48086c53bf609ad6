#include "execution/providers/local/sandbox.h"

#include "base/codec.h"
#include "base/unix_socket.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/system_planner.h"
#include "execution/providers/local/workspace_planner.h"

namespace provost {

Sandbox::Sandbox(LocalHost& host, const EnvironmentFolder& folder, const SandboxLimits& limits,
                 IdScope scope)
    : host_(host),
      limits_(limits),
      template_digest_(host.system.digest()),
      host_mounts_(read_mount_table()),
      layout_(host.ids, host_mounts_),
      cgroup_(host.cgroups, limits.commands.cpu.has_value()),
      launched_(launch(folder)),
      guest_(std::move(launched_.socket)) {
  folder.note_guest(launched_.process);
  host.ids.apply_to(launched_.process.pid(), scope);
  folder.make_files_folder(host.ids.host_uid(), host.ids.host_gid());
  send_plan(
      to_json_text(plan_system(host, limits, cgroup_, folder.files(), layout_), Emit::set_only));
}

bool Sandbox::is_current(const SandboxLimits& limits) const {
  // Between its two parts a guest is silent, so anything to read is its end.
  return limits == limits_ && !wait_readable(guest_.stream(), Duration::zero()) &&
         template_digest_ == host_.system.digest() && host_mounts_ == read_mount_table();
}

WorkspaceLayers Sandbox::add_workspace(const EnvironmentFolder& folder, const EnvironmentSpec& spec,
                                       const std::optional<NetworkSetUp>& network) {
  PlannedWorkspace planned = plan_workspace(host_, folder.path(), spec, network, limits_, layout_);
  send_plan(to_json_text(planned.plan, Emit::set_only));
  return std::move(planned.layers);
}

std::optional<GuestFailure> Sandbox::await_set_up() {
  for (; unanswered_plans_ > 0; --unanswered_plans_) {
    if (std::optional<GuestFailure> failure = guest_.await_ready()) {
      return failure;
    }
  }
  return std::nullopt;
}

Launched Sandbox::launch(const EnvironmentFolder& folder) {
  remove_sandbox_files(host_, folder.files() + "/work");
  folder.create(cgroup_.folders());
  cgroup_.create(limits_.commands);
  return host_.launcher.launch(LaunchKind::sandbox, cgroup_.open_v2_folder().get());
}

void Sandbox::send_plan(const std::string& plan) {
  const std::vector<Descriptor> descriptors = layout_.take_descriptors();
  std::vector<int> numbers;
  numbers.reserve(descriptors.size());
  for (const Descriptor& descriptor : descriptors) {
    numbers.push_back(descriptor.get());
  }
  ++unanswered_plans_;
  try {
    send_with_descriptors(guest_.stream(), encode_frame(GuestFrame::set_up, plan), numbers);
  } catch (const SystemError& error) {
    // A guest that has already given up has left its reason to be read.
    if (error.code() != EPIPE && error.code() != ECONNRESET) {
      throw;
    }
  }
}

}  // namespace provost
