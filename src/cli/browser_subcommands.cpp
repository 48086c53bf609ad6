// `browser`: one step in the browser of a living environment.

#include "base/files.h"
#include "cli/catalog.h"
#include "cli/cdp_bridge.h"
#include "cli/step_call.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr std::size_t most_uploaded = 8 * mebibyte;

std::vector<StepOption<BrowserAction>> make_browser_options() {
  using Step = BrowserAction&;
  using Value = const std::string&;
  return with_shared_options<BrowserAction>({
      {{"role", "ROLE", "In place of REF: the element's role, as in button. Default: any."},
       [](Step step, Value value) { step.element.role = value; }},
      {{"name", "TEXT", "In place of REF: its name, as a snapshot has it. Default: any."},
       [](Step step, Value value) { step.element.name = value; }},
      {{"selector", "CSS", "In place of REF: a selector that it matches. Default: any."},
       [](Step step, Value value) { step.element.selector = value; }},
      {{"within", "TEXT", "With those: text of its row, item, form or dialog. Default: any."},
       [](Step step, Value value) { step.element.within = value; }},
      {{"at", "X,Y",
        "A point of a screenshot, in place of an element; needs --reason. Default: none."},
       [](Step step, Value value) { step.pointer.at = parse_point(value); }},
      {{"through", "X,Y", "In place of TO-REF: a point to drag to. Default: none.", Repeat::many},
       [](Step step, Value value) { step.pointer.path.push_back(parse_point(value)); }},
      {{"reason", "TEXT", "Why the snapshot did not suffice, for the record. Default: none."},
       [](Step step, Value value) { step.reason = value; }},
      {{"target", "ID", "Refuse unless the element acts on this resource. Default: any."},
       [](Step step, Value value) { step.target = value; }},
      {{"origin", "ORIGIN",
        "Refuse unless it is on this origin, as in https://a.test. Default: any."},
       [](Step step, Value value) { step.origin = value; }},
      {{"secret", "NAME", "In place of TEXT: a secret of the environment. Default: none."},
       [](Step step, Value value) { step.secret = value; }},
      {{"append", "", "Keep what the field has. Default: replace it."},
       [](Step step, Value) { step.append = true; }},
      {{"submit", "", "Press Enter afterwards. Default: off."},
       [](Step step, Value) { step.submit = true; }},
      {{"path", "PATH", "In place of FILE: a file of the environment. Default: none.",
        Repeat::many},
       [](Step step, Value value) { step.paths.push_back(value); }},
      {{"text", "TEXT", "Wait for this text. Default: none."},
       [](Step step, Value value) { step.text = value; }},
      {{"url", "TEXT", "Wait for an address that has this text. Default: any."},
       [](Step step, Value value) { step.url = value; }},
      {{"tab", "TAB", "The tab, as `browser tabs` names it. Default: the current one."},
       [](Step step, Value value) { step.tab = value; }},
      {{"snapshot", "", "Print a snapshot of the result. Default: only what changed."},
       [](Step step, Value) { step.snapshot = true; }},
      {{"find", "TEXT", "Only the snapshot's lines that have this text. Default: all."},
       [](Step step, Value value) { step.find = value; }},
      {{"offset", "N", "Pass over this many of its lines. Default: 0."},
       [](Step step, Value value) { step.offset = parse_count(value); }},
      {{"budget", "SIZE", "The most that it may have. Default: what fits in an observation."},
       [](Step step, Value value) { step.budget = parse_size(value); }},
      {{"full-page", "", "The whole page. Default: the viewport."},
       [](Step step, Value) { step.full_page = true; }},
  });
}

const std::vector<StepOption<BrowserAction>>& browser_options() {
  static const std::vector<StepOption<BrowserAction>> options = make_browser_options();
  return options;
}

std::vector<UploadedFile> read_uploads(const std::vector<std::string>& paths) {
  std::vector<UploadedFile> files;
  std::size_t total = 0;
  for (const std::string& path : paths) {
    const auto refuse_size = [] {
      refuse_input("the files are over " + format_size(most_uploaded) +
                   " in all; `provost cp` them into the environment, and give --path");
    };
    try {
      files.push_back({path.substr(path.rfind('/') + 1), read_file(path, most_uploaded)});
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::too_large) {
        refuse_size();
      }
      throw;
    }
    total += files.back().content.size();
    if (total > most_uploaded) {
      refuse_size();
    }
  }
  return files;
}

// Whether the first word is REF. Some verbs can do without an element, and take other words.
bool starts_with_reference(const BrowserAction& step, const std::vector<std::string>& words) {
  if (words.empty() || !step.element.empty() || step.pointer.at) {
    return false;
  }
  const std::string& first = words.front();
  const bool has_its_form = first.size() > 1 && first.starts_with('e') &&
                            first.find_first_not_of("0123456789", 1) == std::string::npos;
  if (step.verb == BrowserVerb::type_text || step.verb == BrowserVerb::press) {
    return has_its_form || words.size() > 1;
  }
  return has_its_form || step.verb != BrowserVerb::upload;
}

std::string only_word(const std::vector<std::string>& words, const std::string& what) {
  if (words.size() != 1) {
    refuse_input(words.empty() ? what + " is needed"
                               : "unexpected word " + in_backticks(words.back()) +
                                     "; a flag names the element, so give no REF");
  }
  return words.front();
}

void take_element_operands(BrowserAction& step, std::vector<std::string> words) {
  if (starts_with_reference(step, words)) {
    step.element.ref = words.front();
    words.erase(words.begin());
  }
  if (step.verb == BrowserVerb::type_text && step.secret.empty()) {
    step.text = only_word(words, "TEXT or --secret, after the element,");
  } else if (step.verb == BrowserVerb::press) {
    step.key = only_word(words, "KEY");
  } else if (step.verb == BrowserVerb::drag && step.pointer.path.empty()) {
    step.to_ref = only_word(words, "TO-REF or --through");
  } else if (step.verb == BrowserVerb::select) {
    step.values = std::move(words);
  } else if (step.verb == BrowserVerb::upload) {
    step.files = read_uploads(words);
  } else if (!words.empty()) {
    // The word could be a password.
    refuse_input(step.secret.empty() ? "a flag takes the place of " + in_backticks(words.back()) +
                                           ", so give only one of the two"
                                     : "--secret takes the place of TEXT, so give only one");
  }
}

BrowserAction browser_step(BrowserVerb verb, const Arguments& arguments) {
  BrowserAction step{.verb = verb};
  apply_options(browser_options(), arguments, step);
  const std::vector<std::string> words(arguments.operands.begin() + 1, arguments.operands.end());
  const std::string first = words.empty() ? "" : words.front();
  if (verb == BrowserVerb::navigate || verb == BrowserVerb::open_tab) {
    step.url = first;
  } else if (verb == BrowserVerb::switch_tab || verb == BrowserVerb::close_tab) {
    step.tab = first;
  } else if (verb == BrowserVerb::viewport) {
    std::tie(step.width, step.height) = parse_extent(first);
  } else if (verb == BrowserVerb::dialog) {
    step.accept = parse_index(first, names("accept", "dismiss")) == 0;
    step.text = words.size() > 1 ? std::optional(words.back()) : std::nullopt;
  } else {
    take_element_operands(step, words);
  }
  const bool shapes_snapshot = !step.find.empty() || step.offset != 0 || step.budget;
  step.snapshot = step.snapshot || (shapes_snapshot && verb != BrowserVerb::snapshot);
  return step;
}

struct BrowserEntry {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::string_view example;
  std::string flags;
};

template <BrowserVerb Verb>
Subcommand browser_verb(const BrowserEntry& entry) {
  const auto run = [](const Arguments& arguments) {
    return carry_out_step(arguments, browser_step(Verb, arguments));
  };
  return {entry.name,
          entry.operands,
          entry.summary,
          entry.example,
          step_flags(browser_options(), entry.flags),
          run};
}

}  // namespace

std::vector<Subcommand> browser_subcommands() {
  using enum BrowserVerb;
  const std::string element = "role name selector within ";
  const std::string guarded = element + "target origin ";
  const std::string pointed = guarded + "at reason ";
  const std::string answer = "snapshot find offset budget screenshot settle ";
  const std::string in_tab = answer + "tab";
  return {
      browser_verb<navigate>(
          {"browser navigate", "ENV URL",
           "Load a page. ENV is made by `provost env create --kind browser`, and reaches the hosts "
           "of its --allow. Every step exits 1 if it was refused or failed, and what it prints is "
           "the page's own text, with control characters as \\xNN.",
           "provost browser navigate web https://shop.test/ --snapshot", in_tab}),
      browser_verb<snapshot>({"browser snapshot", "ENV [REF]",
                              "Print the page, or a part of it, as one element a line. A line such "
                              "as `button \"Save\" "
                              "[ref=e5]` gives the REF that other steps take.",
                              "provost browser snapshot web --find Checkout",
                              element + "find offset budget screenshot settle tab"}),
      browser_verb<click>(
          {"browser click", "ENV [REF]",
           "Click an element, and print what changed. It is refused if the element is covered, or "
           "no longer means what it did. Only a check shows that the click has had its effect.",
           "provost browser click web e5 --expect-response 'POST /orders' --expect-text Thanks",
           pointed + "button clicks modifier " + in_tab}),
      browser_verb<type_text>({"browser type", "ENV [REF] [TEXT]",
                               "Fill a field with text or a secret. A secret is typed only on its "
                               "own hosts. Text without an element goes where the focus is. Put -- "
                               "before a TEXT that starts with a dash.",
                               "provost browser type web e3 --secret SHOP_PASSWORD --submit",
                               guarded + "secret append submit " + in_tab}),
      browser_verb<press>({"browser press", "ENV [REF] [KEY]",
                           "Press a key, as in Enter or Control+a. Without an element it goes to "
                           "the one that has the focus.",
                           "provost browser press web Escape", guarded + in_tab}),
      browser_verb<BrowserVerb::select>(
          {"browser select", "ENV [REF] [VALUE...]", "Choose options of a list, by label or value.",
           "provost browser select web e7 Germany", guarded + in_tab}),
      browser_verb<upload>({"browser upload", "ENV [REF] [FILE...]",
                            "Give files of this machine to a file input. They may have 8M in all.",
                            "provost browser upload web e9 ./invoice.pdf",
                            guarded + "path " + in_tab}),
      browser_verb<hover>({"browser hover", "ENV [REF]", "Move the mouse onto an element.",
                           "provost browser hover web --role button --name Account",
                           pointed + "modifier " + in_tab}),
      browser_verb<drag>({"browser drag", "ENV [REF] [TO-REF]", "Drag an element onto another.",
                          "provost browser drag web e4 e11",
                          pointed + "through button modifier " + in_tab}),
      browser_verb<scroll>({"browser scroll", "ENV [REF]",
                            "Scroll the page or an element. With only an element, bring it into "
                            "view.",
                            "provost browser scroll web --dy 600",
                            element + "at reason dx dy " + in_tab}),
      browser_verb<BrowserVerb::wait>(
          {"browser wait", "ENV [REF]",
           "Wait for a text, an address or an element. It gives up after --timeout.",
           "provost browser wait web --text Loading --gone", element + "text url gone " + in_tab}),
      browser_verb<dialog>({"browser dialog", "ENV accept|dismiss [TEXT]",
                            "Answer an alert, a confirm or a prompt. TEXT is the answer to a "
                            "prompt.",
                            "provost browser dialog web accept", in_tab}),
      browser_verb<screenshot>({"browser screenshot", "ENV [REF]",
                                "Keep a picture of the page, or of an element.",
                                "provost browser screenshot web -o page.png",
                                element + "output full-page reason settle tab"}),
      browser_verb<back>(
          {"browser back", "ENV", "Go back one page.", "provost browser back web", in_tab}),
      browser_verb<forward>({"browser forward", "ENV", "Go forward one page.",
                             "provost browser forward web", in_tab}),
      browser_verb<reload>(
          {"browser reload", "ENV", "Load the page again.", "provost browser reload web", in_tab}),
      browser_verb<tabs>({"browser tabs", "ENV", "List the tabs.", "provost browser tabs web", ""}),
      browser_verb<open_tab>({"browser open-tab", "ENV [URL]", "Open a tab, and switch to it.",
                              "provost browser open-tab web https://shop.test/cart", answer}),
      browser_verb<switch_tab>({"browser switch-tab", "ENV TAB", "Make a tab the current one.",
                                "provost browser switch-tab web t2", answer}),
      browser_verb<close_tab>({"browser close-tab", "ENV [TAB]",
                               "Close a tab, by default the current one.",
                               "provost browser close-tab web t2", answer}),
      browser_verb<viewport>({"browser viewport", "ENV WIDTHxHEIGHT", "Set the size of the page.",
                              "provost browser viewport web 390x844", in_tab}),
      browser_verb<cookies>({"browser cookies", "ENV", "List the cookies, without their values.",
                             "provost browser cookies web", ""}),
      browser_verb<clear_cookies>({"browser clear-cookies", "ENV", "Remove the cookies.",
                                   "provost browser clear-cookies web", ""}),
      browser_verb<start_recording>({"browser start-recording", "ENV",
                                     "Record the steps that follow.",
                                     "provost browser start-recording web", ""}),
      browser_verb<stop_recording>({"browser stop-recording", "ENV",
                                    "End the recording, and keep it.",
                                    "provost browser stop-recording web", "output"}),
      connect_subcommand(),
  };
}

}  // namespace provost::cli
