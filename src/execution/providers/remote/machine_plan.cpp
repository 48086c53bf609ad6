#include "execution/providers/remote/machine_plan.h"

#include <fmt/format.h>

#include "base/encoding.h"
#include "base/files.h"
#include "contract/host_user.h"
#include "contract/provider.h"
#include "execution/providers/local/host_template.h"
#include "execution/providers/local/workspace_planner.h"

namespace provost {
namespace {

constexpr std::uint64_t usual_memory_mb = 1024;
constexpr std::uint64_t usual_pids = 4096;
constexpr std::uint64_t usual_disk_mb = 10'240;
constexpr std::uint64_t smallest_machine_disk = 64 * gibibyte;

void require_enforced(const EnvironmentSpec& spec, const std::vector<Limit>& limits) {
  const ResourceBudget& asked = spec.budget;
  for (const Limit& limit : limits) {
    const bool is_asked = (limit.name == "cpu" && asked.cpu) ||
                          (limit.name == "memory" && asked.memory_mb) ||
                          (limit.name == "pids" && asked.pids);
    if (is_asked && !limit.is_enforced()) {
      throw Error(
          ErrorKind::unsupported,
          fmt::format(
              "the provider `{}` cannot enforce --{}; leave the flag out, or choose another",
              spec.provider, limit.name));
    }
  }
}

std::vector<std::string> variables_in(const MachineShape& shape, const std::string& own_files) {
  std::map<std::string, std::string> variables =
      shape.system ? shape.system->env : std::map<std::string, std::string>();
  variables["HOME"] = remote_home;
  variables["USER"] = variables["LOGNAME"] = sandbox_user_name;
  variables.emplace("GIT_CONFIG_SYSTEM", own_files + "/gitconfig");
  return with_defaults(std::move(variables));
}

}  // namespace

MachinePlan plan_machine(MachineEngine& engine, const EnvironmentSpec& spec,
                         const ResourceBudget& defaults,
                         const std::optional<NetworkSetUp>& network) {
  const ResourceBudget& asked = spec.budget;
  const std::uint64_t disk =
      asked.disk_mb.value_or(defaults.disk_mb.value_or(usual_disk_mb)) * mebibyte;
  MachinePlan plan{
      .shape = {.system = spec.origin.image,
                .image = spec.image,
                .cpu = asked.cpu ? asked.cpu : defaults.cpu,
                .memory = asked.memory_mb.value_or(defaults.memory_mb.value_or(usual_memory_mb)) *
                          mebibyte,
                .pids = asked.pids.value_or(defaults.pids.value_or(usual_pids)),
                .disk = std::max(smallest_machine_disk, 4 * disk),
                .devices = spec.devices}};
  plan.boundary = engine.boundary(plan.shape);
  plan.boundary.isolation = spec.isolation;
  require_enforced(spec, plan.boundary.limits);
  plan.boundary.limits.push_back(
      {"disk", format_size(disk),
       std::string(asked.disk_mb ? "RLIMIT_FSIZE and " : "") + "measuring, then a stop"});

  plan.guest = {.guest = {.storage_folder = std::string(remote_storage),
                          .other_storage = {std::string(workspace_mount), std::string(remote_home),
                                            "/tmp", std::string(gateway_folder)},
                          .disk_limit = disk,
                          .measure_disk = true,
                          .file_size_limit = asked.disk_mb ? disk : 0,
                          .names_cgroup_limits = true},
                .gateway_folder = std::string(gateway_folder)};
  engine.adjust(plan.guest, plan.shape);
  plan.guest.guest.variables = variables_in(plan.shape, plan.guest.gateway_folder);
  // The image's own settings come later, and so win.
  plan.guest.gateway_files["gitconfig"] =
      to_base64(std::string(git_settings) + "[include]\n\tpath = /etc/gitconfig\n");
  for (const GatewayFile& file : network.value_or(NetworkSetUp()).files) {
    if (file.name != "chromium.json") {
      plan.guest.gateway_files[file.name] = to_base64(file.content);
    }
  }
  return plan;
}

EnvironmentSpec shadow_of(const EnvironmentSpec& spec) {
  return {.workspace = spec.workspace,
          .hide = spec.hide,
          .origin = {.tenant = spec.origin.tenant,
                     .base_digest = spec.origin.base_digest,
                     .snapshot_id = spec.origin.snapshot_id}};
}

Command for_remote_guest(Command command, const std::string& provider,
                         const std::string& gateway_files) {
  const ResourceBudget& limits = command.limits;
  if (!command.user.empty()) {
    throw NotStarted("the provider `" + provider + "` lacks `users`; leave out --user");
  }
  if (limits.cpu || limits.memory_mb || limits.pids) {
    throw NotStarted("the provider `" + provider +
                     "` lacks `command_limits`; give them to the environment");
  }
  const std::string usual = std::string(gateway_folder) + "/";
  for (auto& [name, value] : command.env) {
    if (const std::size_t at = value.find(usual); at != std::string::npos) {
      value.replace(at, gateway_folder.size(), gateway_files);
    }
  }
  return command;
}

}  // namespace provost
