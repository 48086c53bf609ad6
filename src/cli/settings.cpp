#include "cli/settings.h"

#include <array>

#include "base/home.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/flag_values.h"
#include "cli/host_path.h"
#include "cli/workspace_patterns.h"
#include "contract/network_rule.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

using Text = const std::string&;

void set_workspace(Draft& draft, Text value) {
  if (value.starts_with("image:")) {
    refuse_as_unavailable("a folder of the image as the workspace");
  }
  draft.has_workspace = true;
  draft.proposal.environment.workspace = value == "none" ? "" : absolute_path(value, draft.base);
}

void add_mount(Draft& draft, Text value) {
  const std::vector<std::string> parts = split(value, ':');
  if (parts.empty() || parts.size() > 2 || join(parts, ":") != value) {
    refuse_input("`" + printable(value) + "` is not SRC or SRC:DST; mounts are always read-only");
  }
  const MountSpec mount{absolute_path(parts[0], draft.base), parts.size() == 2 ? parts[1] : ""};
  mount.validate();
  draft.proposal.environment.mounts.push_back(mount);
}

template <auto Limit, auto Parse>
void set_limit(Draft& draft, Text value) {
  draft.proposal.environment.budget.*Limit = Parse(value);
  draft.proposal.environment.budget.validate();
}

template <auto Limit>
void set_network_limit(Draft& draft, Text value) {
  NetworkPolicy limit;
  limit.*Limit = parse_size(value);
  limit.validate();
  draft.proposal.environment.grants.network.*Limit = limit.*Limit;
}

void add_rule(Grants& grants, Text value) {
  grants.network.allow.push_back(NetworkRule(value).text());
}

void add_secret(std::vector<std::string>& names, Text value) {
  validate_secret_name(value);
  names.push_back(value);
}

Duration parse_timeout(Text value) {
  const Duration timeout = parse_duration(value);
  validate_timeout(timeout);
  return timeout;
}

void add_glob(std::vector<std::string>& patterns, Text value) {
  validate_pattern(value);
  patterns.push_back(value);
}

void add_check_files(Draft& draft, Text value) {
  draft.check_sources.push_back(parse_check_source(value, draft.base));
  read_check_files(draft.check_sources.back(), draft.check_options.files);
}

constexpr auto settings = std::to_array<Setting>({
    {{"workspace", "DIR",
      "The folder that the command sees, copy-on-write, as /workspace; `none` for an empty one. "
      "Default: the current folder, or none with PROVOST_TOKEN or PROVOST_URL."},
     Scope::task,
     set_workspace},
    {{"write", "",
      "Write to the folder itself, except .git. Excludes --check, --only, --protect and --hide. "
      "Default: off."},
     Scope::task,
     [](Draft& draft, Text) { draft.proposal.environment.write = true; }},
    {{"kind", "KIND", "code, browser or desktop. Default: code."},
     Scope::task,
     [](Draft& draft, Text value) {
       draft.proposal.environment.kind = parse_choice<EnvironmentKind>(value);
     }},
    {{"template", "NAME", "The system inside. Default: host, this machine's programs, read-only."},
     Scope::task,
     [](Draft& draft, Text value) { draft.proposal.environment.template_name = value; }},
    {{"provider", "NAME", "Where it runs. Default: local."},
     Scope::task,
     [](Draft& draft, Text value) { draft.proposal.environment.provider = value; }},
    {{"isolation", "LEVEL",
      "The weakest acceptable boundary: container, microvm or vm. Default: container."},
     Scope::task,
     [](Draft& draft, Text value) {
       draft.proposal.environment.isolation = parse_choice<Isolation>(value);
     }},
    {{"network", "LEVEL",
      "none, allowlist, or open for every public host. Default: none, or allowlist with --allow."},
     Scope::task,
     [](Draft& draft, Text value) {
       draft.proposal.environment.grants.network.stated_level = parse_choice<NetworkLevel>(value);
     }},
    {{"allow", "RULE",
      "Let it reach '[METHODS ]HOST[:PORT][/PATH-GLOB]', as in api.test, '*.cdn.test', "
      "db.test:5432, "
      "10.1.0.0/16 or 'GET,HEAD git.test/acme/**'. No port means 80 and 443. Default: nothing.",
      Repeat::many},
     Scope::task,
     [](Draft& draft, Text value) { add_rule(draft.proposal.environment.grants, value); }},
    {{"secret", "NAME",
      "$NAME holds a placeholder, which becomes the secret on the way to its own hosts. They still "
      "need --allow. Default: none.",
      Repeat::many},
     Scope::task,
     [](Draft& draft, Text value) {
       add_secret(draft.proposal.environment.grants.secrets, value);
     }},
    {{"ssh-key", "NAME", "An SSH agent signs with this secret, for its own hosts. Default: none.",
      Repeat::many},
     Scope::task,
     [](Draft& draft, Text value) {
       add_secret(draft.proposal.environment.grants.ssh_keys, value);
     }},
    {{"unsafe-expose-secret", "NAME",
      "$NAME holds the secret's real value. Needs a policy rule. Default: none.", Repeat::many},
     Scope::task,
     [](Draft& draft, Text value) {
       add_secret(draft.proposal.environment.grants.exposed_secrets, value);
     }},
    {{"bandwidth", "SIZE", "Network bytes a second, both ways together. Default: no limit."},
     Scope::task,
     set_network_limit<&NetworkPolicy::bytes_per_second>},
    {{"max-transfer", "SIZE", "Network bytes in all, both ways together. Default: no limit."},
     Scope::task,
     set_network_limit<&NetworkPolicy::max_bytes>},
    {{"mount", "SRC[:DST]", "Show a folder or file, read-only. Default DST: the same path.",
      Repeat::many},
     Scope::task,
     add_mount},
    {{"hide", "GLOB", "Hide these paths of the workspace. Default: none.", Repeat::many},
     Scope::task,
     [](Draft& draft, Text value) { add_glob(draft.proposal.environment.hide, value); }},
    {{"env", "K=V", "Set a variable. None of the caller's is inherited.", Repeat::many},
     Scope::task,
     [](Draft& draft, Text value) { add_pair(draft.proposal.environment.env, value); }},
    {{"cwd", "DIR", "The working folder inside. Default: /workspace."},
     Scope::task,
     [](Draft& draft, Text value) { draft.proposal.environment.cwd = value; }},
    {{"cpu", "N", "Processor cores, as in 0.5. Default: all of them."},
     Scope::task,
     set_limit<&ResourceBudget::cpu, parse_fraction>},
    {{"memory", "SIZE", "Memory, as in 512M. Default: half of the host's."},
     Scope::task,
     set_limit<&ResourceBudget::memory_mb, parse_mebibytes>},
    {{"disk", "SIZE", "What it may write. Default: 10G."},
     Scope::task,
     set_limit<&ResourceBudget::disk_mb, parse_mebibytes>},
    {{"pids", "N", "Processes and threads. Default: 4096."},
     Scope::task,
     set_limit<&ResourceBudget::pids, parse_count>},
    {{"max-output", "SIZE",
      "What it may print, both streams together. Default: 4G, or --disk if less."},
     Scope::task,
     set_limit<&ResourceBudget::output_mb, parse_mebibytes>},
    {{"timeout", "T", "How long it may run, as in 30s or 5m. Default: 1h."},
     Scope::task_or_step,
     [](Draft& draft, Text value) { draft.proposal.timeout = parse_timeout(value); }},
    {{"check", "CMD",
      "A shell command that must exit 0 in a fresh sandbox with the base plus the patch. "
      "Default: no check.",
      Repeat::many},
     Scope::step,
     [](Draft& draft, Text value) { draft.check_commands.push_back(value); }},
    {{"check-setup", "CMD", "Runs there before each check, as `npm ci` would. Default: none.",
      Repeat::many},
     Scope::step,
     [](Draft& draft, Text value) { draft.check_options.setup.push_back(value); }},
    {{"check-files", "SRC:DST",
      "A file or folder that only the checks see, at DST in the workspace; 10M in all. "
      "Default: none.",
      Repeat::many},
     Scope::step,
     add_check_files},
    {{"check-allow", "RULE",
      "As --allow, for the checks and their set-up. Default: the set-up has the command's network, "
      "and a check has none.",
      Repeat::many},
     Scope::step,
     [](Draft& draft, Text value) { add_rule(draft.check_options.grants, value); }},
    {{"check-secret", "NAME", "As --secret, for the checks and their set-up. Default: none.",
      Repeat::many},
     Scope::step,
     [](Draft& draft, Text value) { add_secret(draft.check_options.grants.secrets, value); }},
    {{"check-timeout", "T", "For each command of a check. Default: as --timeout."},
     Scope::step,
     [](Draft& draft, Text value) { draft.check_options.timeout = parse_timeout(value); }},
    {{"check-junit", "GLOB", "JUnit reports of the checks, to count and keep. Default: none.",
      Repeat::many},
     Scope::step,
     [](Draft& draft, Text value) { add_glob(draft.check_options.junit, value); }},
    {{"protect", "GLOB", "The verdict fails if the patch touches such a path. Default: none.",
      Repeat::many},
     Scope::step,
     [](Draft& draft, Text value) { add_glob(draft.changes.protect, value); }},
    {{"only", "GLOB", "The verdict fails if the patch touches any other path. Default: any path.",
      Repeat::many},
     Scope::step,
     [](Draft& draft, Text value) { add_glob(draft.changes.only, value); }},
    {{"artifact", "GLOB", "Files to keep. Default: only the output and the patch.", Repeat::many},
     Scope::step,
     [](Draft& draft, Text value) { add_glob(draft.proposal.artifacts, value); }},
    {{"operation-id", "ID",
      "Sent again, the same id runs nothing and shows the first outcome. Default: a new id."},
     Scope::flag_only,
     [](Draft& draft, Text value) { draft.proposal.operation_id = value; }},
    {{"run-id", "ID", "The Run that this belongs to. Default: one of its own."},
     Scope::task,
     [](Draft& draft, Text value) { draft.proposal.run_id = value; }},
    {{"label", "K=V", "A label for `op list` to filter by. Default: none.", Repeat::many},
     Scope::task,
     [](Draft& draft, Text value) { add_pair(draft.proposal.labels, value); }},
});

}  // namespace

Defaults Defaults::of_caller() {
  if (is_token_holder()) {
    return {};
  }
  return {true, tool_folders(environment_variable("PATH").value_or(""))};
}

EnvironmentSpec Draft::environment(const Defaults& defaults) const {
  EnvironmentSpec spec = proposal.environment;
  if (!has_workspace && defaults.workspace_is_current_folder) {
    spec.workspace = current_folder();
  }
  spec.tool_path = defaults.tool_path;
  anchor_patterns(spec);
  for (const CheckSource& source : check_sources) {
    hide_check_source(source, spec);
  }
  return spec;
}

Proposal Draft::finish(const Defaults& defaults) const {
  if (check_commands.empty() &&
      (!check_options.setup.empty() || !check_options.files.empty() || check_options.timeout ||
       !check_options.junit.empty() || check_options.grants.has_network() ||
       !check_options.grants.secrets.empty())) {
    refuse_input(
        "check-setup, check-files, check-allow, check-secret, check-timeout and "
        "check-junit need a --check");
  }
  Proposal finished = proposal;
  finished.environment = environment(defaults);
  for (const std::string& command : check_commands) {
    CommandCheck check = check_options;
    check.command = command;
    if (check.grants.has_network()) {
      check.grants.network.bytes_per_second = finished.environment.grants.network.bytes_per_second;
      check.grants.network.max_bytes = finished.environment.grants.network.max_bytes;
    }
    finished.checks.emplace_back(std::move(check));
  }
  if (!changes.only.empty() || !changes.protect.empty()) {
    finished.checks.emplace_back(changes);
  }
  anchor_patterns(finished);
  finished.validate();
  return finished;
}

std::span<const Setting> all_settings() {
  return settings;
}

std::vector<Flag> proposal_flags() {
  std::vector<Flag> flags;
  flags.reserve(settings.size());
  for (const Setting& setting : settings) {
    flags.push_back(setting.flag);
  }
  return flags;
}

Proposal proposal_from_flags(const Arguments& arguments, const Defaults& defaults) {
  Draft draft;
  draft.proposal.action = ExecAction{.argv = arguments.operands};
  for (const Setting& setting : settings) {
    if (setting.flag.value.empty() && arguments.has(setting.flag.name)) {
      setting.apply(draft, "");
    }
    for_each_value(arguments, setting.flag.name, [&](Text value) { setting.apply(draft, value); });
  }
  Proposal proposal = draft.finish(defaults);
  remark_on_readable_sources(draft.check_sources, proposal.environment);
  return proposal;
}

}  // namespace provost::cli
