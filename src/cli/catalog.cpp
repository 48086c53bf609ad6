#include "cli/catalog.h"

#include <algorithm>

#include "base/text.h"
#include "cli/apply_command.h"
#include "cli/console/console_subcommand.h"
#include "cli/eval_subcommand.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

bool is_in_group(const Subcommand& subcommand, std::string_view group) {
  return subcommand.name.starts_with(group) &&
         subcommand.name.substr(group.size()).starts_with(' ');
}

[[noreturn]] void refuse_unknown(const std::vector<Subcommand>& catalog, const std::string& name,
                                 const std::string& group) {
  const bool within_group = is_group(catalog, group);
  std::vector<std::string_view> candidates;
  for (const Subcommand& subcommand : catalog) {
    if (!within_group) {
      candidates.push_back(subcommand.name.substr(0, subcommand.name.find(' ')));
    } else if (is_in_group(subcommand, group)) {
      candidates.push_back(subcommand.name);
    }
  }
  if (within_group && name == group) {
    const std::vector<std::string> all(candidates.begin(), candidates.end());
    refuse_input("`" + name + "` needs one more word: " + join(all, ", "));
  }
  refuse_input("unknown command " + in_backticks(name) + "; the nearest is `" +
               std::string(nearest(name, candidates)) + "`, and `provost --help` lists them all");
}

}  // namespace

std::vector<Subcommand> all_subcommands() {
  std::vector<Subcommand> catalog;
  for (const auto group : {run_subcommands,         apply_subcommands,
                           environment_subcommands, exec_subcommands,
                           browser_subcommands,     desktop_subcommands,
                           mcp_subcommands,         file_subcommands,
                           template_subcommands,    template_rollout_subcommands,
                           artifact_subcommands,    operation_subcommands,
                           rerun_subcommands,       call_subcommands,
                           approval_subcommands,    proof_subcommands,
                           token_subcommands,       login_subcommands,
                           tenant_subcommands,      secret_subcommands,
                           profile_subcommands,     policy_subcommands,
                           provider_subcommands,    housekeeping_subcommands,
                           report_subcommands,      plan_subcommands,
                           drill_subcommands,       daemon_subcommands}) {
    std::ranges::move(group(), std::back_inserter(catalog));
  }
  catalog.push_back(console_subcommand());
  catalog.push_back(eval_subcommands().front());
  return catalog;
}

bool is_group(const std::vector<Subcommand>& catalog, std::string_view words) {
  return std::ranges::any_of(
      catalog, [&](const Subcommand& subcommand) { return is_in_group(subcommand, words); });
}

const Subcommand& take_subcommand(const std::vector<Subcommand>& catalog,
                                  std::vector<std::string>& words) {
  if (words.empty()) {
    refuse_input("a command is needed, as in `provost run -- make`; `provost --help` lists them");
  }
  std::string name = words[0];
  std::string group = name;
  auto rest = words.begin() + 1;
  for (; rest != words.end() && is_group(catalog, name) && !rest->starts_with('-'); ++rest) {
    group = name;
    name += " " + *rest;
  }
  // A verb may be spelled as in JSON.
  if (words[0] == "browser") {
    std::ranges::replace(name, '_', '-');
  }
  const auto found = std::ranges::find(catalog, name, &Subcommand::name);
  if (found == catalog.end()) {
    refuse_unknown(catalog, name, is_group(catalog, name) ? name : group);
  }
  words.erase(words.begin(), rest);
  return *found;
}

}  // namespace provost::cli
