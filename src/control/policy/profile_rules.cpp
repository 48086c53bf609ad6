#include "control/policy/profile_rules.h"

#include <algorithm>

#include "base/text.h"
#include "contract/probe.h"
#include "control/policy/mcp_agent.h"
#include "control/policy/rule.h"

namespace provost {
namespace {

using Findings = std::initializer_list<std::pair<bool, std::string_view>>;

std::optional<Prohibition> prohibit_first_found(Findings findings) {
  for (const auto& [is_there, what] : findings) {
    if (is_there) {
      return Prohibition{"builtin.profile-alone",
                         "an environment with a profile runs nothing but its browser, so it takes "
                         "no " +
                             std::string(what)};
    }
  }
  return std::nullopt;
}

bool is_command_probe(const std::string& probe) {
  return parse_probe(probe).kind == ProbeKind::command;
}

// A secret is a variable of the browser's driver too.
bool is_browsers_variable(std::string_view name) {
  return std::ranges::count(names("PATH", "TZ", "LANG", "LANGUAGE"), name) > 0 ||
         std::ranges::any_of(names("LD_", "LC_", "FONTCONFIG_", "PROVOST_CHROMIUM"),
                             [&](std::string_view start) { return name.starts_with(start); });
}

}  // namespace

std::optional<Prohibition> prohibit_beside_profile(const ProfileBinding& binding,
                                                   const EnvironmentSpec& spec) {
  if (spec.kind != EnvironmentKind::browser) {
    return Prohibition{"builtin.profile-alone", "a profile needs `kind: browser`"};
  }
  const Origin& origin = spec.origin;
  const bool is_host = spec.image.empty() && !origin.image &&
                       (spec.template_name.empty() || spec.template_name == "host");
  if (is_host ? binding.system != "host"
              : !origin.image || origin.image->digest != binding.system) {
    return Prohibition{"builtin.profile-system",
                       "the profile " + binding.name + " runs only on the template " +
                           binding.system + ", since another system could read its state"};
  }
  const bool has_workspace =
      !spec.workspace.empty() || !origin.image_workspace.empty() || !origin.base_digest.empty();
  return prohibit_first_found(
      {{has_workspace, "`workspace`"},
       {!spec.mounts.empty(), "`mounts`"},
       {!spec.home.empty(), "`home`"},
       {!spec.volumes.empty(), "`volumes`"},
       {!spec.devices.empty(), "`devices`"},
       {!spec.tool_path.empty(), "`tool_path`"},
       {!spec.env.empty(), "`env`"},
       {!spec.cwd.empty(), "`cwd`"},
       {!spec.user.empty(), "`user`"},
       {!spec.grants.ssh_keys.empty(), "`ssh_keys`"},
       {std::ranges::any_of(spec.grants.handed_secrets(), is_browsers_variable),
        "secret that is named as a variable which steers Chromium"}});
}

std::optional<Prohibition> prohibit_with_profile(const Action& action) {
  if (const auto* lifecycle = std::get_if<LifecycleAction>(&action)) {
    const LivingTerms& terms = lifecycle->terms;
    return prohibit_first_found(
        {{lifecycle->verb == LifecycleVerb::build, "build"},
         {!terms.start.empty(), "`start` command"},
         {std::ranges::any_of(terms.ready, is_command_probe), "command probe"},
         {!terms.publish.empty(), "published port"}});
  }
  if (const auto* browser = std::get_if<BrowserAction>(&action)) {
    return prohibit_first_found(
        {{!browser->paths.empty(), "upload of its own files; send their contents in `files`"}});
  }
  return prohibit_first_found(
      {{std::holds_alternative<ExecAction>(action), "command"},
       {std::holds_alternative<FileAction>(action), "file action"},
       {!std::holds_alternative<VerifyAction>(action), "action of this type"}});
}

std::optional<Prohibition> find_ungranted_profile(const Identity& caller,
                                                  const EnvironmentSpec& spec,
                                                  const std::vector<const RuleGrant*>& granted) {
  const auto grants_it = [&](const RuleGrant* grant) {
    return std::ranges::count(grant->profiles, spec.profile) > 0;
  };
  if (spec.profile.empty() || caller.role != Role::agent || has_owners_spec(caller) ||
      std::ranges::any_of(granted, grants_it)) {
    return std::nullopt;
  }
  return Prohibition{"builtin.grants",
                     "no rule grants the profile " + spec.profile + " to " + caller.subject() +
                         "; the operator can add one to `policy` in config.yaml, such as "
                         "{id: my-grant, match: {user: " +
                         caller.user + "}, grant: {profiles: [" + spec.profile + "]}}"};
}

}  // namespace provost
