// A preset is a named set of flags in the daemon's config.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flag_uses.h"

namespace provost::cli {

// Asks the daemon.
Preset fetch_preset(const std::string& name);

// Call it before the user's own flags are applied; `is_given` tells which those will be. A later
// preset wins over an earlier one, and repeatable flags add up. A flag that is for another use is
// left out, with a remark unless only a living environment has it. Errors name the preset.
void apply_presets(const std::vector<std::string>& names, Use use, const Defaults& defaults,
                   const std::function<bool(std::string_view flag)>& is_given, Draft& draft);

}  // namespace provost::cli
