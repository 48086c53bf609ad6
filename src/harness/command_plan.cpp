#include "harness/command_plan.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::uint64_t default_output_mb = 4096;
constexpr Duration default_step_timeout = std::chrono::seconds(30);
constexpr Duration default_attachment_timeout = std::chrono::hours(1);
// A file that is read is output too, and may be as large as the disk.
constexpr std::uint64_t largest_transfer = 1024 * gibibyte;

// Output is stored on disk too, so a disk limit bounds it as well.
std::uint64_t output_limit_of(const ResourceBudget& asked, const ResourceBudget& default_limits) {
  const std::uint64_t usual_mb = default_limits.output_mb.value_or(default_output_mb);
  return asked.output_mb.value_or(std::min(usual_mb, asked.disk_mb.value_or(usual_mb))) * mebibyte;
}

void plan(const ExecAction& action, const Proposal& proposal, Command& command) {
  command.argv = action.argv;
  for (const auto& [name, value] : action.env) {
    command.env[name] = value;
  }
  command.cwd = action.cwd.empty() ? command.cwd : action.cwd;
  command.user = action.user;
  command.terminal = action.terminal;
  command.limits = action.limits;
  if (const std::optional<std::uint64_t> own = std::exchange(command.limits.output_mb, {})) {
    command.output_limit = *own * mebibyte;
  }
  if (action.terminal && !proposal.timeout) {
    command.timeout = {};
  }
}

void plan(FileAction action, Command& command) {
  action.content.reset();
  command.program = Program::files;
  command.argv = {to_json_text(action, Emit::set_only)};
  if (action.verb == FileVerb::read || action.verb == FileVerb::pack) {
    command.output_limit = std::max(command.output_limit, largest_transfer);
  }
}

void replace_limit(Boundary& boundary, const std::string& name, std::string value) {
  std::erase_if(boundary.limits, [&](const Limit& limit) { return limit.name == name; });
  boundary.limits.push_back({name, std::move(value), "the command's own cgroup"});
}

}  // namespace

std::map<std::string, std::string> variables_of(const EnvironmentSpec& spec) {
  std::map<std::string, std::string> variables = spec.env;
  if (spec.kind == EnvironmentKind::desktop) {
    variables.try_emplace("DISPLAY", ":0");
  }
  return variables;
}

Command command_for(const Proposal& proposal, const EnvironmentSpec& spec,
                    const ResourceBudget& default_limits) {
  Command command{.env = variables_of(spec),
                  .cwd = spec.cwd,
                  .timeout = proposal.timeout.value_or(default_timeout),
                  .output_limit = output_limit_of(spec.budget, default_limits)};
  if (const ExecAction* exec = proposal.exec()) {
    plan(*exec, proposal, command);
  } else if (const auto* file = std::get_if<FileAction>(&proposal.action)) {
    plan(*file, command);
    command.user = spec.origin.image ? file->user : "";
  } else if (attaches_client(proposal.action)) {
    command.timeout = proposal.timeout.value_or(default_attachment_timeout);
  } else if (proposal.is_on_screen()) {
    command.timeout = proposal.timeout.value_or(default_step_timeout);
  }
  return command;
}

const std::string* given_input(const Proposal& proposal) {
  if (const ExecAction* exec = proposal.exec()) {
    return exec->input ? &*exec->input : nullptr;
  }
  const auto* file = std::get_if<FileAction>(&proposal.action);
  return file != nullptr && file->content ? &*file->content : nullptr;
}

Boundary boundary_for(Boundary boundary, const Grants& grants, const Command& command) {
  boundary.network = grants.network.level();
  if (command.limits.memory_mb) {
    replace_limit(boundary, "memory", format_size(*command.limits.memory_mb * mebibyte));
  }
  if (command.limits.cpu) {
    replace_limit(boundary, "cpu", fmt::format("{}", *command.limits.cpu));
  }
  if (command.limits.pids) {
    replace_limit(boundary, "pids", std::to_string(*command.limits.pids));
  }
  if (const std::optional<std::uint64_t> rate = grants.network.bytes_per_second) {
    boundary.limits.push_back({"bandwidth", format_size(*rate) + "/s", "the gateway"});
  }
  if (const std::optional<std::uint64_t> most = grants.network.max_bytes) {
    boundary.limits.push_back({"transfer", format_size(*most), "the gateway"});
  }
  boundary.limits.push_back(
      {"output", format_size(command.output_limit), "the guest and the daemon"});
  if (command.timeout != Duration()) {
    boundary.limits.push_back(
        {"time", format_duration(command.timeout), "the guest and the daemon"});
  }
  return boundary;
}

}  // namespace provost
