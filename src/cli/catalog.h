// Every subcommand.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/subcommand.h"

namespace provost::cli {

// In the order of the help.
std::vector<Subcommand> all_subcommands();

// Whether the words start longer subcommands, as "op" and "template rollout" do.
bool is_group(const std::vector<Subcommand>& catalog, std::string_view words);

// Removes the subcommand's name from the start of `words`. Throws, naming the nearest one.
const Subcommand& take_subcommand(const std::vector<Subcommand>& catalog,
                                  std::vector<std::string>& words);

std::vector<Subcommand> run_subcommands();
std::vector<Subcommand> call_subcommands();
std::vector<Subcommand> approval_subcommands();
std::vector<Subcommand> artifact_subcommands();
std::vector<Subcommand> operation_subcommands();
std::vector<Subcommand> proof_subcommands();
std::vector<Subcommand> token_subcommands();
std::vector<Subcommand> login_subcommands();
std::vector<Subcommand> tenant_subcommands();
std::vector<Subcommand> secret_subcommands();
std::vector<Subcommand> profile_subcommands();
std::vector<Subcommand> provider_subcommands();
std::vector<Subcommand> drill_subcommands();
std::vector<Subcommand> policy_subcommands();
std::vector<Subcommand> daemon_subcommands();
std::vector<Subcommand> environment_subcommands();
std::vector<Subcommand> exec_subcommands();
std::vector<Subcommand> browser_subcommands();
std::vector<Subcommand> desktop_subcommands();
std::vector<Subcommand> mcp_subcommands();
std::vector<Subcommand> file_subcommands();
std::vector<Subcommand> template_subcommands();
std::vector<Subcommand> template_rollout_subcommands();
std::vector<Subcommand> rerun_subcommands();
std::vector<Subcommand> housekeeping_subcommands();
std::vector<Subcommand> report_subcommands();
std::vector<Subcommand> plan_subcommands();

}  // namespace provost::cli
