#include "control/policy/action_facts.h"

#include "control/policy/call_defaults.h"

namespace provost {
namespace {

std::vector<std::string> scripts_of(const LivingTerms& terms) {
  constexpr std::string_view probe = "command:";
  std::vector<std::string> scripts;
  if (!terms.start.empty()) {
    scripts.push_back(terms.start);
  }
  for (const std::string& ready : terms.ready) {
    if (ready.starts_with(probe)) {
      scripts.push_back(ready.substr(probe.size()));
    }
  }
  return scripts;
}

bool add_commands(const ExecAction& action, ActionFacts& facts) {
  std::optional<std::vector<SeenCommand>> commands = commands_of(action);
  if (!commands) {
    return false;
  }
  const std::size_t first = facts.commands.size();
  for (SeenCommand& command : *commands) {
    command.parent = command.parent ? std::optional(*command.parent + first) : std::nullopt;
    facts.commands.push_back(std::move(command));
  }
  return true;
}

}  // namespace

std::optional<ActionFacts> facts_of(const Action& action) {
  ActionFacts facts{{type_of(action)}};
  if (const auto* exec = std::get_if<ExecAction>(&action)) {
    return add_commands(*exec, facts) ? std::optional(std::move(facts)) : std::nullopt;
  }
  facts.commands.push_back({words_of(action)});
  if (const auto* call = std::get_if<CallAction>(&action);
      call != nullptr && call->capability.empty()) {
    facts.types = {stray_request_type};
  }
  const auto* file = std::get_if<FileAction>(&action);
  if (file != nullptr && file->verb == FileVerb::remove && file->recursive) {
    facts.commands.push_back({{"rm", "-r", file->path}, 0});
  }
  if (const auto* lifecycle = std::get_if<LifecycleAction>(&action)) {
    for (std::string& script : scripts_of(lifecycle->terms)) {
      facts.types = {LifecycleAction::type, ExecAction::type};
      if (!add_commands({{"/bin/sh", "-c", std::move(script)}}, facts)) {
        return std::nullopt;
      }
    }
  }
  return facts;
}

bool is_judged_by(const Action& action, const Check& check) {
  if (const auto* file = std::get_if<FileAction>(&action)) {
    return !file->only_looks();
  }
  if (std::holds_alternative<VerifyAction>(action)) {
    return !std::holds_alternative<ExitCodeCheck>(check) &&
           !std::holds_alternative<OutputCheck>(check);
  }
  if (const auto* desktop = std::get_if<DesktopAction>(&action)) {
    return !desktop->only_looks();
  }
  if (const auto* browser = std::get_if<BrowserAction>(&action)) {
    return !browser->only_looks() && !needs_workspace(check);
  }
  if (std::holds_alternative<CallAction>(action)) {
    return !needs_workspace(check);
  }
  return std::holds_alternative<ExecAction>(action);
}

}  // namespace provost
