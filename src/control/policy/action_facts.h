// What rules see of each kind of action.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "control/policy/commands.h"

namespace provost {

struct ActionFacts {
  std::vector<std::string_view> types;
  std::vector<SeenCommand> commands;
};

// An action that is no command is seen as its words, such as `file write a.txt`. An environment's
// start command and command probes are seen as commands. Nothing if commands nest too deep.
std::optional<ActionFacts> facts_of(const Action& action);

// Whether a check that a rule requires has anything to judge after this action.
bool is_judged_by(const Action& action, const Check& check);

}  // namespace provost
