// What `provost browser` and `provost desktop` share: a step's flags, and sending it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "cli/flag_values.h"
#include "contract/proposal.h"

namespace provost::cli {

// A flag that sets one field of a step. A switch is applied once, with no value.
template <class Step>
struct StepOption {
  Flag flag;
  void (*apply)(Step& step, const std::string& value) = nullptr;
};

inline constexpr Flag step_output_flag{
    "output", "FILE", "Write it to this file; - is standard output. Default: only keep it.",
    Repeat::once, 'o'};

// X,Y
Point parse_point(std::string_view text);
// WIDTHxHEIGHT
std::pair<std::uint32_t, std::uint32_t> parse_extent(std::string_view text);

// `options`, and those of the mouse and of waiting, which both kinds of step have.
template <class Step>
std::vector<StepOption<Step>> with_shared_options(std::vector<StepOption<Step>> options);

// Those that `wanted` names, with spaces between them, and then the flags of any step.
template <class Step>
std::vector<Flag> step_flags(const std::vector<StepOption<Step>>& options, std::string_view wanted);

template <class Step>
void apply_options(const std::vector<StepOption<Step>>& options, const Arguments& arguments,
                   Step& step);

// The first operand is the environment.
Proposal step_proposal(const Arguments& arguments, Action action);

// Obeys --output for the step's screenshot or recording. Returns the exit code.
int carry_out_step(const Arguments& arguments, Action action);

}  // namespace provost::cli
