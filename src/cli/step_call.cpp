#include "cli/step_call.h"

#include <unistd.h>

#include <algorithm>
#include <limits>

#include "base/numbers.h"
#include "cli/artifact_file.h"
#include "cli/flag_uses.h"
#include "cli/operation_call.h"
#include "cli/reply.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

template <class Number>
std::pair<Number, Number> parse_two(std::string_view text, char separator, std::string_view form) {
  const std::size_t middle = std::min(text.find(separator), text.size());
  const std::optional<Number> first = parse_number<Number>(trim(text.substr(0, middle)));
  const std::optional<Number> second =
      parse_number<Number>(trim(text.substr(std::min(middle + 1, text.size()))));
  if (!first || !second) {
    refuse_input(in_backticks(text) + " is not " + std::string(form));
  }
  return {*first, *second};
}

int parse_distance(std::string_view text) {
  const std::optional<int> pixels = parse_number<int>(text);
  if (!pixels) {
    refuse_input(in_backticks(text) + " is not a number of pixels, like 300 or -300");
  }
  return *pixels;
}

std::uint32_t parse_clicks(std::string_view text) {
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(parse_count(text), std::numeric_limits<std::uint32_t>::max()));
}

// Takes it off the list, so that the account does not tell how to get it.
void save_picture(Observation& observation, const std::string& path) {
  std::vector<ArtifactRef>& artifacts = observation.artifacts;
  auto found = std::ranges::find(artifacts, ArtifactKind::recording, &ArtifactRef::kind);
  if (found == artifacts.end()) {
    found = std::ranges::find(artifacts, ArtifactKind::screenshot, &ArtifactRef::kind);
  }
  if (found == artifacts.end()) {
    return;
  }
  Client client;
  const auto artifact = read_reply<Artifact>(client.get(artifact_path(found->artifact_id)));
  try {
    if (path == "-") {
      client.fetch(artifact, print);
    } else {
      save_artifact(client, artifact, path);
    }
  } catch (const Error& error) {
    throw Error(error.kind(), std::string(error.what()) + "; the step was done, and `provost " +
                                  "artifact get " + artifact.artifact_id + "` has the file");
  }
  artifacts.erase(found);
}

}  // namespace

Point parse_point(std::string_view text) {
  const auto [x, y] = parse_two<int>(text, ',', "a point like 120,80");
  return {x, y};
}

std::pair<std::uint32_t, std::uint32_t> parse_extent(std::string_view text) {
  return parse_two<std::uint32_t>(text, 'x', "a size like 1280x720");
}

template <class Step>
std::vector<StepOption<Step>> with_shared_options(std::vector<StepOption<Step>> options) {
  using Text = const std::string&;
  const std::vector<StepOption<Step>> shared{
      {{"button", "BUTTON", "left, middle, right, back or forward. Default: left."},
       [](Step& step, Text value) { step.pointer.button = parse_choice<MouseButton>(value); }},
      {{"clicks", "N", "2 for a double click, or 3. Default: 1."},
       [](Step& step, Text value) { step.pointer.clicks = parse_clicks(value); }},
      {{"modifier", "KEY", "Hold Shift, Control, Alt or Meta meanwhile. Default: none.",
        Repeat::many},
       [](Step& step, Text value) { step.pointer.modifiers.push_back(value); }},
      {{"dx", "PIXELS", "To the right; negative to the left. Default: 0."},
       [](Step& step, Text value) { step.pointer.dx = parse_distance(value); }},
      {{"dy", "PIXELS", "Down; negative up. Default: 0."},
       [](Step& step, Text value) { step.pointer.dy = parse_distance(value); }},
      {{"gone", "", "Wait until it is no longer there. Default: until it is."},
       [](Step& step, Text) { step.gone = true; }},
      {{"screenshot", "", "Keep a screenshot of the result. Default: off."},
       [](Step& step, Text) { step.screenshot = true; }},
      {{"settle", "T",
        std::is_same_v<Step, BrowserAction>
            ? "The longest wait for the page to come to rest; 0 for none. Default: 5s."
            : "The longest wait for a still screen; 0 for none. Default: 3s."},
       [](Step& step, Text value) { step.settle = parse_duration(value); }},
  };
  options.insert(options.end(), shared.begin(), shared.end());
  return options;
}

template <class Step>
std::vector<Flag> step_flags(const std::vector<StepOption<Step>>& options,
                             std::string_view wanted) {
  static const std::vector<Flag> of_any_step = flags_for(Use::step);
  std::vector<Flag> flags;
  for (const std::string& name : split(wanted, ' ')) {
    const auto option =
        std::ranges::find(options, name, [](const StepOption<Step>& one) { return one.flag.name; });
    flags.push_back(option == options.end() ? step_output_flag : option->flag);
  }
  flags.insert(flags.end(), of_any_step.begin(), of_any_step.end());
  flags.insert(flags.end(), {call::detach_flag, call::no_wait_flag});
  return flags;
}

template <class Step>
void apply_options(const std::vector<StepOption<Step>>& options, const Arguments& arguments,
                   Step& step) {
  for (const StepOption<Step>& option : options) {
    if (option.flag.value.empty() && arguments.has(option.flag.name)) {
      option.apply(step, "");
    }
    for_each_value(arguments, option.flag.name,
                   [&](const std::string& value) { option.apply(step, value); });
  }
}

template std::vector<StepOption<BrowserAction>> with_shared_options(
    std::vector<StepOption<BrowserAction>>);
template std::vector<StepOption<DesktopAction>> with_shared_options(
    std::vector<StepOption<DesktopAction>>);
template std::vector<Flag> step_flags(const std::vector<StepOption<BrowserAction>>&,
                                      std::string_view);
template std::vector<Flag> step_flags(const std::vector<StepOption<DesktopAction>>&,
                                      std::string_view);
template void apply_options(const std::vector<StepOption<BrowserAction>>&, const Arguments&,
                            BrowserAction&);
template void apply_options(const std::vector<StepOption<DesktopAction>>&, const Arguments&,
                            DesktopAction&);

Proposal step_proposal(const Arguments& arguments, Action action) {
  // A step's own flags can have the name of an environment's, as --secret has.
  Arguments shared;
  for (const Flag& flag : flags_for(Use::step)) {
    if (arguments.has(flag.name)) {
      shared.flags.emplace(flag.name, arguments.values(flag.name));
    }
  }
  Draft draft;
  draft.proposal.action = std::move(action);
  apply_flags(shared, Use::step, {}, draft);
  draft.proposal.environment = {.reference = arguments.operands.front()};
  return draft.finish({});
}

int carry_out_step(const Arguments& arguments, Action action) {
  Proposal proposal = step_proposal(arguments, std::move(action));
  const std::optional<std::string> path = arguments.value(step_output_flag.name);
  if (!path) {
    return call::carry_out(arguments, std::move(proposal), false);
  }
  if (arguments.has(call::detach_flag.name)) {
    refuse_input("--output needs the outcome, so it excludes --detach");
  }
  if (path == "-" && (arguments.wants_json() || isatty(STDOUT_FILENO) != 0)) {
    refuse_input("--output - is for a pipe or a file, and excludes --json; give a file's name");
  }
  return call::carry_out(
      arguments, std::move(proposal), false,
      {.needs_standard_output = path == "-",
       .take = [&](Observation& observation) { save_picture(observation, *path); }});
}

}  // namespace provost::cli
