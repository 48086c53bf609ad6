#include "cli/task_file.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "cli/presets.h"
#include "contract/json.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

std::string key_of(const Setting& setting) {
  std::string key(setting.flag.name);
  std::ranges::replace(key, '-', '_');
  return key == "label" ? "labels" : key;
}

bool belongs_to(const Setting& setting, Scope scope) {
  return setting.scope == scope || setting.scope == Scope::task_or_step;
}

// Gives what `action` throws the place of `node`.
template <class Action>
auto at_place(const Node& node, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    node.refuse(error.what());
  }
}

void refuse_unknown_keys(const Node& node, Scope scope, std::vector<std::string> known) {
  for (const Setting& setting : all_settings()) {
    if (belongs_to(setting, scope)) {
      known.push_back(key_of(setting));
    }
  }
  node.allow_only(std::vector<std::string_view>(known.begin(), known.end()));
}

void apply_value(const Setting& setting, const Node& node, const std::string& text, Draft& draft) {
  if (text.empty()) {
    node.refuse("expected " + std::string(setting.flag.value) + ", not empty text");
  }
  at_place(node, [&] { setting.apply(draft, text); });
}

void apply_setting(const Setting& setting, const Node& node, Draft& draft) {
  if (setting.flag.value.empty()) {
    if (node.boolean()) {
      setting.apply(draft, "");
    }
  } else if (setting.flag.value == "K=V" && node.value().is_object()) {
    for (const auto& [key, value] : node.members()) {
      if (key.find('=') != std::string::npos) {
        value.refuse("a name cannot hold `=`");
      }
      apply_value(setting, value, key + "=" + value.text(), draft);
    }
  } else if (setting.flag.repeat == Repeat::many && node.value().is_array()) {
    for (const Node& item : node.items()) {
      apply_value(setting, item, item.text(), draft);
    }
  } else {
    apply_value(setting, node, node.text(), draft);
  }
}

// A key with no value is refused: an empty `check:` must not pass for a check.
void apply_settings(const Node& node, Scope scope, Draft& draft) {
  for (const auto& [key, value] : node.members()) {
    for (const Setting& setting : all_settings()) {
      if (belongs_to(setting, scope) && key_of(setting) == key) {
        apply_setting(setting, value, draft);
      }
    }
  }
}

void apply_presets_of(const Node& root, const Defaults& defaults, Draft& draft) {
  const std::optional<Node> named = root.find("preset");
  if (!named) {
    return;
  }
  std::vector<std::string> names;
  for (const Node& name : named->value().is_array() ? named->items() : std::vector{*named}) {
    names.push_back(name.text());
  }
  const auto is_given = [&](std::string_view flag) {
    std::string key(flag);
    std::ranges::replace(key, '-', '_');
    return root.find(key).has_value();
  };
  at_place(*named, [&] { apply_presets(names, Use::task, defaults, is_given, draft); });
}

// A verb alone stands for a step that has nothing else.
template <class Step>
Action read_screen_step(const Node& node) {
  if (!node.value().is_string()) {
    return from_node<Step>(node);
  }
  return Step{.verb = from_node<decltype(Step::verb)>(node)};
}

Action read_action(const Node& step) {
  const std::optional<Node> browser = step.find("browser");
  const std::optional<Node> desktop = step.find("desktop");
  if (browser || desktop) {
    if ((browser && desktop) || step.find("run") || step.find("call") || step.find("args")) {
      step.refuse("a step has only one of `run`, `call`, `browser` and `desktop`");
    }
    return browser ? read_screen_step<BrowserAction>(*browser)
                   : read_screen_step<DesktopAction>(*desktop);
  }
  const std::optional<Node> run = step.find("run");
  const std::optional<Node> arguments = step.find("args");
  if (const std::optional<Node> capability = step.find("call"); capability && !run) {
    return CallAction{capability->text(), arguments ? from_node<JsonText>(*arguments) : JsonText()};
  }
  if (!run || arguments || step.find("call")) {
    step.refuse(run ? "a step has either `run`, or `call` with its `args`"
                    : "`run` is required, or else `call`, `browser` or `desktop`");
  }
  if (run->value().is_array()) {
    return ExecAction{.argv = from_node<std::vector<std::string>>(*run)};
  }
  return ExecAction{.argv = {"sh", "-c", run->text()}};
}

// Returns the sources of its check files.
std::vector<CheckSource> add_step(const Node& node, Draft draft, const Defaults& defaults,
                                  Task& task) {
  refuse_unknown_keys(node, Scope::step,
                      {"name", "run", "call", "args", "browser", "desktop", "checks"});
  // The flags are those of a command. The task says which of them a call cannot have.
  Action action = read_action(node);
  const bool is_call = std::holds_alternative<CallAction>(action);
  draft.proposal.action = is_call ? ExecAction{.argv = {"call"}} : action;
  apply_settings(node, Scope::step, draft);
  if (const std::optional<Node> checks = node.find("checks")) {
    draft.proposal.checks = from_node<std::vector<Check>>(*checks);
  }
  Proposal proposal = at_place(node, [&] { return draft.finish(defaults); });
  // The steps share one environment, which hides the acceptance files of them all.
  for (const std::string& pattern : proposal.environment.hide) {
    if (std::ranges::count(task.environment.hide, pattern) == 0) {
      task.environment.hide.push_back(pattern);
    }
  }
  const std::optional<Node> name = node.find("name");
  task.steps.push_back({name ? name->text() : "step " + std::to_string(task.steps.size() + 1),
                        is_call ? std::move(action) : std::move(proposal.action), proposal.timeout,
                        std::move(proposal.checks), std::move(proposal.artifacts)});
  return std::move(draft.check_sources);
}

// What a single command can have goes to each step. The rest was settled at its creation.
void move_into_living(const Node& named, Task& task) {
  EnvironmentSpec rest = std::exchange(task.environment, {.reference = named.text()});
  for (TaskStep& step : task.steps) {
    if (auto* exec = std::get_if<ExecAction>(&step.action)) {
      exec->env = rest.env;
      exec->cwd = rest.cwd;
      exec->user = rest.user;
    }
  }
  rest.env.clear();
  rest.cwd.clear();
  rest.user.clear();
  if (const json::value left = to_json(rest, Emit::set_only); !left.get_object().empty()) {
    named.refuse("a living environment has its own `" +
                 std::string(left.get_object().begin()->key()) + "`, so the task cannot set that");
  }
  at_place(named, [&] { validate_name(task.environment.reference, "the environment"); });
}

}  // namespace

Task read_task(const InputFile& file, const Defaults& usual) {
  const Document document = yaml_document(file.text, file.name);
  const Node root(document);
  refuse_unknown_keys(root, Scope::task, {"name", "preset", "environment", "steps"});
  const std::optional<Node> living = root.find("environment");
  Defaults defaults = usual;
  if (living) {
    defaults.workspace_is_current_folder = false;
    defaults.tool_path.clear();
  }
  Draft shared{.base = file.folder};
  apply_presets_of(root, defaults, shared);
  apply_settings(root, Scope::task, shared);
  if (const std::optional<Node> name = root.find("name")) {
    shared.proposal.labels.emplace("task", name->text());
  }
  Task task{.run_id = shared.proposal.run_id,
            .environment = at_place(root, [&] { return shared.environment(defaults); }),
            .labels = shared.proposal.labels};
  at_place(root, [&] { task.environment.validate(); });
  const std::optional<Node> steps = root.find("steps");
  if (!steps) {
    root.refuse("`steps` is required");
  }
  std::vector<CheckSource> check_sources;
  for (const Node& step : steps->items()) {
    std::ranges::move(add_step(step, shared, defaults, task), std::back_inserter(check_sources));
  }
  if (living) {
    move_into_living(*living, task);
  }
  at_place(*steps, [&] { task.validate(); });
  remark_on_readable_sources(check_sources, task.environment);
  defaults.send_workspace(task.environment);
  return task;
}

}  // namespace provost::cli
