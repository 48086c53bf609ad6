// Which settings each subcommand takes, and what to use instead of one that it does not take.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/enum_names.h"
#include "cli/settings.h"

namespace provost::cli {

enum class Use : std::uint8_t { run, task, exec, verify, create, update, fork, mcp, step };
constexpr auto names_of(Use) {
  return names("run", "task run", "exec", "verify", "env create", "env update", "env fork", "mcp",
               "step");
}

bool applies_to(const Setting& setting, Use use);

// With --preset, and with the help that fits the use.
std::vector<Flag> flags_for(Use use);

// The presets that the arguments name, and then their own flags.
void apply_flags(const Arguments& arguments, Use use, const Defaults& defaults, Draft& draft);

// For a setting of another subcommand. `flag` comes without dashes.
std::optional<std::string> advice_on_flag(std::string_view subcommand, std::string_view flag);

}  // namespace provost::cli
