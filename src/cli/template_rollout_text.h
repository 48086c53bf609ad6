// The roll-outs of templates and their checks, as people read them.
#pragma once

#include <string>
#include <vector>

#include "contract/template_rollout.h"

namespace provost::cli {

// One line: what new Runs get now.
std::string format_rollout_effect(const TemplateRollout& rollout);
std::string format_template_rollout(const TemplateRollout& rollout);
std::string format_template_rollouts(const std::vector<TemplateRollout>& rollouts);
std::string format_rollout_report(const RolloutReport& report);

}  // namespace provost::cli
