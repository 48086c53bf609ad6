// The plots of an experiment, as inline SVG. The page's style sheet gives them their colours.
#pragma once

#include <string>

#include "insight/evaluation/findings/findings.h"

namespace provost::evaluation {

// One <figure> after another. The experiment has arms.
std::string plots_of(const Experiment& experiment, const std::string& currency);

}  // namespace provost::evaluation
