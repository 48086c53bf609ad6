// `desktop`: one step on the desktop of a living environment.

#include "cli/catalog.h"
#include "cli/step_call.h"

namespace provost::cli {
namespace {

std::vector<StepOption<DesktopAction>> make_desktop_options() {
  using Step = DesktopAction&;
  using Value = const std::string&;
  return with_shared_options<DesktopAction>({
      {{"window", "WINDOW",
        "Refuse unless the input goes to this window: an id, or a part of its title. Default: "
        "any."},
       [](Step step, Value value) { step.window = value; }},
      {{"relative", "", "Points count from that window's corner. Default: from the screen's."},
       [](Step step, Value) { step.relative = true; }},
      {{"seen", "SCREEN-ID",
        "Refuse if the place no longer looks as in that screenshot. Default: do not compare."},
       [](Step step, Value value) { step.seen = value; }},
      {{"again", "", "Repeat a click that has changed nothing. Default: refuse that."},
       [](Step step, Value) { step.again = true; }},
      {{"reason", "TEXT", "Why no other channel would do, for the record. Default: none."},
       [](Step step, Value value) { step.reason = value; }},
  });
}

const std::vector<StepOption<DesktopAction>>& desktop_options() {
  static const std::vector<StepOption<DesktopAction>> options = make_desktop_options();
  return options;
}

DesktopAction desktop_step(DesktopVerb verb, const Arguments& arguments) {
  DesktopAction step{.verb = verb};
  apply_options(desktop_options(), arguments, step);
  for (const std::string& word : std::span(arguments.operands).subspan(1)) {
    switch (verb) {
      case DesktopVerb::click:
      case DesktopVerb::move:
      case DesktopVerb::drag:
      case DesktopVerb::scroll:
        if (step.pointer.at) {
          step.pointer.path.push_back(parse_point(word));
        } else {
          step.pointer.at = parse_point(word);
        }
        break;
      case DesktopVerb::type_text:
        step.text = word;
        break;
      case DesktopVerb::press:
        step.key = word;
        break;
      case DesktopVerb::resize:
        std::tie(step.width, step.height) = parse_extent(word);
        break;
      default:
        step.window = word;
    }
  }
  return step;
}

struct DesktopEntry {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::string_view example;
  std::string flags;
};

template <DesktopVerb Verb>
Subcommand desktop_verb(const DesktopEntry& entry) {
  const auto run = [](const Arguments& arguments) {
    return carry_out_step(arguments, desktop_step(Verb, arguments));
  };
  return {entry.name,
          entry.operands,
          entry.summary,
          entry.example,
          step_flags(desktop_options(), entry.flags),
          run};
}

}  // namespace

std::vector<Subcommand> desktop_subcommands() {
  const std::string answer = "reason screenshot settle";
  const std::string typed = "window seen " + answer;
  const std::string pointed = "modifier relative " + typed;
  return {
      desktop_verb<DesktopVerb::screenshot>(
          {"desktop screenshot", "ENV",
           "Keep a picture of the screen. ENV is made by `provost env create --kind desktop`, and "
           "`provost exec` starts programs on it. Every step exits 1 if it was refused or failed.",
           "provost desktop screenshot gui -o screen.png", "output reason settle"}),
      desktop_verb<DesktopVerb::windows>({"desktop windows", "ENV",
                                          "List the windows, topmost first.",
                                          "provost desktop windows gui", answer}),
      desktop_verb<DesktopVerb::click>(
          {"desktop click", "ENV X,Y",
           "Click, and print what changed. Only a check shows that it has had its effect.",
           "provost desktop click gui 310,220 --window Editor", "button clicks again " + pointed}),
      desktop_verb<DesktopVerb::move>({"desktop move", "ENV X,Y", "Move the pointer.",
                                       "provost desktop move gui 310,220", pointed}),
      desktop_verb<DesktopVerb::drag>(
          {"desktop drag", "ENV X,Y X,Y...", "Drag from the first point through the others.",
           "provost desktop drag gui 40,40 300,200", "button " + pointed}),
      desktop_verb<DesktopVerb::scroll>({"desktop scroll", "ENV [X,Y]", "Turn the wheel.",
                                         "provost desktop scroll gui 310,220 --dy 300",
                                         "dx dy " + pointed}),
      desktop_verb<DesktopVerb::type_text>(
          {"desktop type", "ENV TEXT", "Type text. Put -- before a TEXT that starts with a dash.",
           "provost desktop type gui 'Dear Ada,' --window Editor", typed}),
      desktop_verb<DesktopVerb::press>(
          {"desktop press", "ENV KEY", "Press a key, as in Enter or Control+s.",
           "provost desktop press gui Control+s --expect '{type: file, path: letter.txt}'", typed}),
      desktop_verb<DesktopVerb::focus>({"desktop focus", "ENV WINDOW",
                                        "Raise a window, and give it the focus. WINDOW is an id, "
                                        "or a part of a title.",
                                        "provost desktop focus gui Editor", answer}),
      desktop_verb<DesktopVerb::close>({"desktop close", "ENV WINDOW", "Ask a window to close.",
                                        "provost desktop close gui Editor", "seen " + answer}),
      desktop_verb<DesktopVerb::wait>(
          {"desktop wait", "ENV [WINDOW]",
           "Wait for a window, or else for a still screen. It gives up after --timeout.",
           "provost desktop wait gui Editor", "gone " + answer}),
      desktop_verb<DesktopVerb::resize>({"desktop resize", "ENV WIDTHxHEIGHT",
                                         "Set the size of the screen.",
                                         "provost desktop resize gui 1920x1080", answer}),
  };
}

}  // namespace provost::cli
