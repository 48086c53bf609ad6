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
                                 const std::string& first_word) {
  const bool within_group = is_group(catalog, first_word);
  std::vector<std::string_view> candidates;
  for (const Subcommand& subcommand : catalog) {
    if (!within_group) {
      candidates.push_back(subcommand.name.substr(0, subcommand.name.find(' ')));
    } else if (is_in_group(subcommand, first_word)) {
      candidates.push_back(subcommand.name);
    }
  }
  if (within_group && name == first_word) {
    const std::vector<std::string> all(candidates.begin(), candidates.end());
    refuse_input("`" + name + "` needs one more word: " + join(all, ", "));
  }
  refuse_input("unknown command " + in_backticks(name) + "; the nearest is `" +
               std::string(nearest(name, candidates)) + "`, and `provost --help` lists them all");
}

}  // namespace

std::vector<Subcommand> all_subcommands() {
  std::vector<Subcommand> catalog;
  for (const auto group :
       {run_subcommands,      apply_subcommands,    environment_subcommands,  exec_subcommands,
        browser_subcommands,  desktop_subcommands,  mcp_subcommands,          file_subcommands,
        template_subcommands, artifact_subcommands, operation_subcommands,    rerun_subcommands,
        call_subcommands,     approval_subcommands, proof_subcommands,        token_subcommands,
        login_subcommands,    tenant_subcommands,   secret_subcommands,       profile_subcommands,
        policy_subcommands,   provider_subcommands, housekeeping_subcommands, report_subcommands,
        plan_subcommands,     drill_subcommands,    daemon_subcommands}) {
    std::ranges::move(group(), std::back_inserter(catalog));
  }
  catalog.push_back(console_subcommand());
  catalog.push_back(eval_subcommands().front());
  return catalog;
}

bool is_group(const std::vector<Subcommand>& catalog, std::string_view word) {
  return std::ranges::any_of(
      catalog, [&](const Subcommand& subcommand) { return is_in_group(subcommand, word); });
}

const Subcommand& take_subcommand(const std::vector<Subcommand>& catalog,
                                  std::vector<std::string>& words) {
  if (words.empty()) {
    refuse_input("a command is needed, as in `provost run -- make`; `provost --help` lists them");
  }
  const bool has_two_words =
      is_group(catalog, words[0]) && words.size() > 1 && !words[1].starts_with('-');
  std::string name = has_two_words ? words[0] + " " + words[1] : words[0];
  // A verb may be spelled as in JSON.
  if (words[0] == "browser") {
    std::ranges::replace(name, '_', '-');
  }
  const auto found = std::ranges::find(catalog, name, &Subcommand::name);
  if (found == catalog.end()) {
    refuse_unknown(catalog, name, words[0]);
  }
  words.erase(words.begin(), words.begin() + (has_two_words ? 2 : 1));
  return *found;
}

}  // namespace provost::cli
