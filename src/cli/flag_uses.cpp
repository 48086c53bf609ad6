#include "cli/flag_uses.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/flag_values.h"
#include "cli/presets.h"

namespace provost::cli {
namespace {

constexpr auto of_any_operation = names("timeout", "operation-id", "run-id", "label", "expect");
constexpr auto of_one_command =
    names("env", "cwd", "user", "cpu", "memory", "pids", "max-output", "tty", "install");
constexpr auto changeable = names("network", "allow", "secret", "ssh-key", "unsafe-expose-secret",
                                  "bandwidth", "max-transfer", "publish", "idle-ttl", "hard-ttl");
constexpr auto of_fork = names("name", "idle-ttl", "hard-ttl", "publish", "label");
constexpr auto not_of_mcp =
    names("write", "tty", "install", "operation-id", "run-id", "snapshot", "target");

constexpr Flag preset_flag{
    "preset", "NAME",
    "A set of these flags from `presets` in config.yaml. Flags that you give win. Default: none.",
    Repeat::many};

struct OwnHelp {
  Use use;
  std::string_view flag;
  std::string_view help;
};

constexpr auto own_helps = std::to_array<OwnHelp>({
    {Use::exec, "user", "Who runs it, in an image. Default: the environment's user."},
    {Use::exec, "env", "Set a variable, on top of the environment's."},
    {Use::exec, "cwd", "The working folder inside. Default: the environment's."},
    {Use::exec, "cpu", "Processor cores, as in 0.5. Default: all of the environment's."},
    {Use::exec, "memory", "Memory, as in 512M. Default: all of the environment's."},
    {Use::exec, "pids", "Processes and threads. Default: all of the environment's."},
    {Use::exec, "tty", "Give it a terminal. Default: pipes."},
    {Use::verify, "timeout", "As --check-timeout, and for reading the changes. Default: 1h."},
    {Use::step, "timeout", "How long the step may take. Default: 30s."},
    {Use::create, "workspace",
     "The folder that is copied as it is now, to be /workspace; image:PATH for a folder of the "
     "image. Default: an empty one."},
    {Use::create, "max-output", "What each command may print. Default: 4G, or --disk if less."},
    {Use::create, "operation-id",
     "Sent again, the same id makes nothing and gives the first environment. Default: a new id."},
    {Use::create, "label", "A label for `env list` and `env destroy`. Default: none."},
    {Use::update, "network", "none, allowlist, or open for every public host. Default: as it is."},
    {Use::update, "allow",
     "Also let it reach '[METHODS ]HOST[:PORT][/PATH-GLOB]'. Default: no more."},
    {Use::update, "secret", "Later commands get a placeholder in $NAME. Default: no more."},
    {Use::update, "bandwidth", "Network bytes a second. Default: as it is."},
    {Use::update, "max-transfer", "Network bytes in all. Default: as it is."},
    {Use::update, "idle-ttl", "Its idle lifetime. Default: as it is."},
    {Use::update, "hard-ttl", "Its whole lifetime, from its creation. Default: as it is."},
    {Use::fork, "idle-ttl", "Its idle lifetime. Default: the parent's."},
    {Use::fork, "hard-ttl", "Its whole lifetime. Default: the parent's."},
    {Use::fork, "label", "A label for `env list` and `env destroy`. Default: the parent's."},
    {Use::mcp, "name",
     "Under this name a restarted client finds its files, and `provost apply` its changes. "
     "Default: "
     "a new name, whose environment is saved and destroyed when the client leaves."},
    {Use::mcp, "workspace",
     "The folder that is copied at the first call, to be /workspace; `none` for an empty one. With "
     "PROVOST_TOKEN or PROVOST_URL, it is uploaded. Default: the current folder, or none with "
     "those."},
    {Use::mcp, "timeout", "The longest that one command may run. Default: 1h."},
    {Use::mcp, "check",
     "A shell command that must exit 0 at each `verify`, in a fresh sandbox with the base plus the "
     "patch. Default: no check."},
    {Use::mcp, "artifact", "Files that each `verify` keeps. Default: only the patch."},
    {Use::mcp, "label", "A label for the environment and its operations. Default: none."},
});

bool is_among(const Setting& setting, std::span<const std::string_view> flags) {
  return std::ranges::count(flags, setting.flag.name) > 0;
}

std::string where_it_applies(const Setting& setting, Use use) {
  const std::string spelled = "--" + std::string(setting.flag.name);
  const bool works_inside = use == Use::exec || use == Use::verify;
  if (use == Use::run) {
    return "it is for a living environment, as in `provost env create " + spelled + " ...`";
  }
  if (setting.flag.name == "write") {
    return "a living environment works on a copy, and `provost apply ENV` brings its changes back";
  }
  if (use == Use::mcp) {
    return "its flags say what the model may use, in an environment that the server makes";
  }
  if (use == Use::verify && (setting.flag.name == "allow" || setting.flag.name == "secret")) {
    return "checks take --check-" + std::string(setting.flag.name);
  }
  if (applies_to(setting, Use::update)) {
    return "it belongs to the whole environment, so use `provost env update ENV " + spelled +
           " ...`";
  }
  if (applies_to(setting, Use::exec) && (works_inside || !applies_to(setting, Use::create))) {
    return applies_to(setting, Use::verify) ? "give it to `provost exec` or `provost verify`"
                                            : "give it to `provost exec`";
  }
  return "it is fixed when an environment is made, so give it to `provost env create`";
}

}  // namespace

bool applies_to(const Setting& setting, Use use) {
  const bool is_of_checks = (setting.scope == Scope::step && !is_among(setting, of_one_command)) ||
                            is_among(setting, of_any_operation);
  switch (use) {
    case Use::run:
      return setting.scope != Scope::living;
    case Use::task:
      return setting.scope != Scope::living && setting.scope != Scope::flag_only;
    case Use::exec:
      return is_of_checks || is_among(setting, of_one_command);
    case Use::verify:
      return is_of_checks;
    case Use::create:
      return setting.scope == Scope::living || setting.flag.name == "operation-id" ||
             (setting.scope == Scope::task && setting.flag.name != "run-id" &&
              setting.flag.name != "write");
    case Use::update:
      return is_among(setting, changeable);
    case Use::mcp:
      return !is_among(setting, not_of_mcp);
    case Use::step:
      return is_among(setting, of_any_operation) ||
             (setting.flag.name.starts_with("expect-") && setting.flag.name != "expect-serve");
    case Use::fork:
      break;
  }
  return is_among(setting, of_fork);
}

std::vector<Flag> flags_for(Use use) {
  std::vector<Flag> flags;
  for (const Setting& setting : all_settings()) {
    if (!applies_to(setting, use)) {
      continue;
    }
    flags.push_back(setting.flag);
    for (const OwnHelp& own : own_helps) {
      if (own.use == use && own.flag == setting.flag.name) {
        flags.back().help = own.help;
      }
    }
  }
  if (use != Use::fork && use != Use::step) {
    flags.push_back(preset_flag);
  }
  return flags;
}

void apply_flags(const Arguments& arguments, Use use, const Defaults& defaults, Draft& draft) {
  const auto is_given = [&](std::string_view flag) { return arguments.has(flag); };
  apply_presets(arguments.values("preset"), use, defaults, is_given, draft);
  // Without a network, a preset's rules and secrets would be a contradiction.
  if (arguments.value("network") == "none") {
    draft.proposal.environment.grants = {};
  }
  for (const Setting& setting : all_settings()) {
    if (!arguments.has(setting.flag.name)) {
      continue;
    }
    if (setting.flag.value.empty()) {
      setting.apply(draft, "");
    }
    for_each_value(arguments, setting.flag.name,
                   [&](const std::string& value) { setting.apply(draft, value); });
  }
}

std::optional<std::string> advice_on_flag(std::string_view subcommand, std::string_view flag) {
  const bool is_step = subcommand.starts_with("browser ") || subcommand.starts_with("desktop ");
  if (is_step && (flag.starts_with("check") || flag == "expect-serve")) {
    return "a step's checks are --expect and its short forms, and `provost verify` takes --" +
           printable(flag);
  }
  if (is_step && (flag == "allow" || flag == "network")) {
    return "--" + std::string(flag) +
           " belongs to the whole environment, so use `provost env update`";
  }
  constexpr auto uses = names_of(Use{});
  const auto* use = std::ranges::find(uses, subcommand);
  if (use == uses.end()) {
    return std::nullopt;
  }
  const std::string start = " does not apply to `" + std::string(subcommand) + "`; ";
  for (const Setting& setting : all_settings()) {
    if (setting.flag.name != flag && flag != std::string_view(&setting.flag.letter, 1)) {
      continue;
    }
    const auto chosen = static_cast<Use>(use - uses.begin());
    return "--" + std::string(setting.flag.name) + start +
           (chosen == Use::task ? "a task's settings are keys in its file"
                                : where_it_applies(setting, chosen));
  }
  return std::nullopt;
}

}  // namespace provost::cli
