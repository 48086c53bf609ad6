// The commands that an action can be seen to run: its own, and those behind `sh -c`, `sudo`,
// `env`, `xargs`, `find -exec` and the like.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/proposal.h"
#include "control/policy/shell_script.h"

namespace provost {

struct SeenCommand {
  Words words;                        // never empty
  std::optional<std::size_t> parent;  // the earlier one that runs it

  // Without its folder.
  std::string_view program() const;

  // Whether its words, joined by spaces, match one of the patterns, with or without that folder.
  bool matches(const std::vector<std::string>& patterns) const;

  // Whether it is known to delete or overwrite wholesale.
  bool is_destructive() const;
};

// The action's own comes first. Nothing if they nest deeper than `deepest_command`.
std::optional<std::vector<SeenCommand>> commands_of(const ExecAction& action);

}  // namespace provost
