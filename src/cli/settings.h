// The flags that shape a proposal. A task file has the same ones as keys.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/check_files.h"
#include "cli/expectations.h"
#include "cli/subcommand.h"
#include "contract/operator_settings.h"
#include "contract/proposal.h"

namespace provost::cli {

// What applies where a setting is not given.
struct Defaults {
  bool workspace_is_current_folder = false;
  std::vector<std::string> tool_path;
  // Throws if there is none of that name. Empty: there are no presets.
  std::function<Preset(const std::string& name)> find_preset;
  // Gives a finished spec the workspace that the daemon is to use.
  std::function<void(EnvironmentSpec&)> send_workspace = [](EnvironmentSpec&) {};

  // A token's holder may name no path of the daemon's machine. It gets no default folders, and its
  // workspace is uploaded.
  static Defaults of_caller();
};

// A proposal while settings are applied to it.
struct Draft {
  std::string base;  // what relative paths start from; empty for the current folder
  Proposal proposal;
  bool has_workspace = false;
  std::vector<std::string> check_commands;
  CommandCheck check_options;  // for each of those
  std::vector<CheckSource> check_sources;
  ChangesCheck changes;
  Expectations expectations;
  LivingTerms terms;

  EnvironmentSpec environment(const Defaults& defaults) const;
  // Throws `invalid` unless the result is a valid proposal.
  Proposal finish(const Defaults& defaults) const;
};

// Where a task file takes the setting. It takes none of the last two kinds.
enum class Scope : std::uint8_t { task, step, task_or_step, flag_only, living };

struct Setting {
  Flag flag;
  Scope scope = Scope::task;
  // Called for each value; for a switch, once with none. Throws for a bad value.
  void (*apply)(Draft& draft, const std::string& value) = nullptr;
};

std::span<const Setting> all_settings();
// Those of them that only a living environment has.
std::span<const Setting> living_settings();

std::vector<Flag> proposal_flags();

// The operands are the command.
Proposal proposal_from_flags(const Arguments& arguments, const Defaults& defaults);

}  // namespace provost::cli
