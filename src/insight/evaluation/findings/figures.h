// Figures as people read them, the same on a terminal and on a page.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "insight/evaluation/findings/findings.h"

namespace provost::evaluation {

// Of a proportion, as in "3/5".
std::string count_text(const Estimate& share);
std::string milliseconds_text(double milliseconds);
// With three significant digits, and no exponent.
std::string money_text(std::optional<double> amount);
// As in "success -40 points (-77 to +12)".
std::string contrast_text(const Contrast& contrast);

// Each table begins with its heading.
using Cells = std::vector<std::string>;
std::vector<Cells> arm_table(const Experiment& experiment, const std::string& currency);
std::vector<Cells> task_table(const Experiment& comparison);
// Empty if no arm has a metric.
std::vector<Cells> metric_table(const Experiment& experiment);

}  // namespace provost::evaluation
