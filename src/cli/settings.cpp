#include "cli/settings.h"

#include <array>

#include "base/home.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/flag_uses.h"
#include "cli/flag_values.h"
#include "cli/host_path.h"
#include "cli/local_terminal.h"
#include "cli/presets.h"
#include "cli/workspace_patterns.h"
#include "cli/workspace_upload.h"
#include "contract/network_rule.h"
#include "contract/template.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

using Text = const std::string&;

void set_workspace(Draft& draft, Text value) {
  std::string& workspace = draft.proposal.environment.workspace;
  draft.has_workspace = true;
  if (value.starts_with(image_workspace_prefix)) {
    validate_absolute_path(value.substr(image_workspace_prefix.size()), "the folder of the image");
    workspace = value;
  } else if (value.starts_with(upload_workspace_prefix)) {
    workspace = value;
  } else {
    workspace = value == "none" ? "" : absolute_path(value, draft.base);
  }
}

void set_image(Draft& draft, Text value) {
  draft.proposal.environment.image = absolute_image(value, draft.base);
}

// A name may hold a colon, and the target starts at the first slash.
void add_volume(Draft& draft, Text value) {
  const std::size_t colon = value.find(":/");
  if (colon == std::string::npos) {
    refuse_input(in_backticks(value) + " is not NAME:DST with an absolute DST, as in cache:/cache");
  }
  if (value.find('/') < colon || value.starts_with('.')) {
    refuse_input(in_backticks(value.substr(0, colon)) +
                 " is a path, and a volume has a name; --mount shows a folder of this machine");
  }
  const VolumeSpec volume{value.substr(0, colon), value.substr(colon + 1)};
  if (volume.target.ends_with(":ro") || volume.target.ends_with(":rw")) {
    refuse_input(in_backticks(value) + " is not NAME:DST; volumes are always writable");
  }
  volume.validate();
  std::vector<VolumeSpec>& volumes = draft.proposal.environment.volumes;
  std::erase_if(volumes, [&](const VolumeSpec& other) { return other.target == volume.target; });
  volumes.push_back(volume);
}

void set_home(Draft& draft, Text value) {
  validate_name(value, "the home's name");
  draft.proposal.environment.home = value;
}

void set_profile(Draft& draft, Text value) {
  validate_name(value, "the profile");
  draft.proposal.environment.profile = value;
}

void add_device(Draft& draft, Text value) {
  validate_name(value, "the kind of device");
  draft.proposal.environment.devices.push_back(value);
}

void ask_for_terminal(Draft& draft, Text) {
  std::get<ExecAction>(draft.proposal.action).terminal =
      local_terminal_size().value_or(TerminalSize{});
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

constexpr auto common_settings = std::to_array<Setting>({
    {{"workspace", "DIR",
      "The folder that the command sees, copy-on-write, as /workspace; `none` for an empty one; "
      "image:PATH for a folder of the image. With PROVOST_TOKEN or PROVOST_URL, the folder is "
      "uploaded. "
      "Default: the current folder, or none with those."},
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
    {{"image", "REF",
      "An OCI image as the system inside: a registry's name as in debian:12, oci:DIR or "
      "docker-archive:FILE. Default: as --template."},
     Scope::task,
     set_image},
    {{"template", "NAME",
      "The system inside: NAME, NAME:VERSION or a digest. Default: host, this machine's programs, "
      "read-only."},
     Scope::task,
     [](Draft& draft, Text value) { draft.proposal.environment.template_name = value; }},
    {{"user", "USER[:GROUP]", "Who runs it in an image, by name or number. Default: the image's."},
     Scope::task,
     [](Draft& draft, Text value) { draft.proposal.environment.user = value; }},
    {{"provider", "NAME", "Where it runs. Default: the first that fits, usually local."},
     Scope::task,
     [](Draft& draft, Text value) { draft.proposal.environment.provider = value; }},
    {{"isolation", "LEVEL",
      "The weakest acceptable boundary: container, microvm or vm. Default: container."},
     Scope::task,
     [](Draft& draft, Text value) {
       draft.proposal.environment.isolation = parse_choice<Isolation>(value);
     }},
    {{"priority", "LEVEL", "Who gets a warm machine: low, normal or high. Default: normal."},
     Scope::task,
     [](Draft& draft, Text value) {
       draft.proposal.environment.priority = parse_choice<Priority>(value);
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
      "10.1.0.0/16 or 'GET,HEAD git.test/acme/**'. No port means 80 and 443. @npm, @pip, @apt, "
      "@cargo, @go and @maven grant reading that registry. Default: nothing.",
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
    {{"home", "NAME",
      "A home folder that lasts from one environment to the next. Default: an empty one that does "
      "not."},
     Scope::task,
     set_home},
    {{"profile", "NAME",
      "A browser with this profile of yours, and nothing else: no commands, files or workspace. "
      "Implies --kind browser. Default: a browser's cookies end with it."},
     Scope::task,
     set_profile},
    {{"volume", "NAME:DST", "A writable folder that lasts likewise. Default: none.", Repeat::many},
     Scope::task,
     add_volume},
    {{"device", "KIND", "One slot of a kind under `devices` in config.yaml. Default: none.",
      Repeat::many},
     Scope::task,
     add_device},
    {{"hide", "GLOB", "Hide these paths of the workspace. Default: none.", Repeat::many},
     Scope::task,
     [](Draft& draft, Text value) { add_glob(draft.proposal.environment.hide, value); }},
    {{"env", "K=V", "Set a variable. None of the caller's is inherited.", Repeat::many},
     Scope::task,
     [](Draft& draft, Text value) { add_pair(draft.proposal.environment.env, value); }},
    {{"cwd", "DIR", "The working folder inside. Default: the workspace, or else the image's."},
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
    {{"tty", "", "Give it a terminal. A hang-up then detaches. Default: pipes.", Repeat::once, 't'},
     Scope::flag_only,
     ask_for_terminal},
    {{"install", "",
      "It installs packages, so it gets no secret, and of the network only groups such as @npm. "
      "Default: off."},
     Scope::step,
     [](Draft& draft, Text) {
       auto* exec = std::get_if<ExecAction>(&draft.proposal.action);
       if (exec == nullptr) {
         refuse_input("only a command can be an install");
       }
       exec->install = true;
     }},
    {{"timeout", "T", "How long it may run, as in 30s or 5m. Default: 1h, or no limit with -t."},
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
    return {.find_preset = fetch_preset, .send_workspace = upload_workspace};
  }
  return {true, tool_folders(environment_variable("PATH").value_or("")), fetch_preset};
}

EnvironmentSpec Draft::environment(const Defaults& defaults) const {
  EnvironmentSpec spec = proposal.environment;
  if (!spec.profile.empty()) {
    spec.kind = spec.kind == EnvironmentKind::code ? EnvironmentKind::browser : spec.kind;
    return spec;
  }
  if (!has_workspace && defaults.workspace_is_current_folder) {
    spec.workspace = current_folder();
  }
  if (spec.image.empty()) {
    spec.tool_path = defaults.tool_path;
  }
  anchor_patterns(spec);
  for (const CheckSource& source : check_sources) {
    hide_check_source(source, spec);
  }
  return spec;
}

Proposal Draft::finish(const Defaults& defaults) const {
  if (check_commands.empty() && !expectations.serves() &&
      (!check_options.setup.empty() || !check_options.files.empty() || check_options.timeout ||
       !check_options.junit.empty() || check_options.grants.has_network() ||
       !check_options.grants.secrets.empty())) {
    refuse_input(
        "check-setup, check-files, check-allow, check-secret, check-timeout and "
        "check-junit need a --check");
  }
  if (check_commands.empty() && (!check_options.files.empty() || !check_options.junit.empty())) {
    refuse_input("check-files and check-junit need a --check");
  }
  Proposal finished = proposal;
  finished.environment = environment(defaults);
  CommandCheck site = check_options;
  if (site.grants.has_network()) {
    site.grants.network.bytes_per_second = finished.environment.grants.network.bytes_per_second;
    site.grants.network.max_bytes = finished.environment.grants.network.max_bytes;
  }
  for (const std::string& command : check_commands) {
    site.command = command;
    finished.checks.emplace_back(site);
  }
  for (PageCheck& check : expectations.page_checks(site)) {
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
  static const std::vector<Setting> all = [] {
    std::vector<Setting> joined(common_settings.begin(), common_settings.end());
    std::ranges::copy(expectation_settings(), std::back_inserter(joined));
    std::ranges::copy(living_settings(), std::back_inserter(joined));
    return joined;
  }();
  return all;
}

std::vector<Flag> proposal_flags() {
  return flags_for(Use::run);
}

Proposal proposal_from_flags(const Arguments& arguments, const Defaults& defaults) {
  Draft draft;
  draft.proposal.action = ExecAction{.argv = arguments.operands};
  apply_flags(arguments, Use::run, defaults, draft);
  Proposal proposal = draft.finish(defaults);
  remark_on_readable_sources(draft.check_sources, proposal.environment);
  defaults.send_workspace(proposal.environment);
  return proposal;
}

}  // namespace provost::cli
