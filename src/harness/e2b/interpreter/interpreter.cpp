#include "harness/e2b/interpreter/interpreter.h"

#include <algorithm>

#include "base/codec.h"
#include "base/text.h"
#include "contract/validation.h"
#include "harness/e2b/interpreter/inside_run.h"
#include "harness/e2b/interpreter/programs.h"

namespace provost::e2b {
namespace {

// Its number is the version of what the daemon, the messenger and the keeper say to each other.
constexpr std::string_view keeper_folder = "/tmp/.provost-interpreter-1";

// The exit codes of inside/messenger.py.
constexpr int cell_raised = 1;
constexpr int no_keeper = 75;
constexpr int no_program = 127;

constexpr std::size_t longest_code = mebibyte;
constexpr std::size_t longest_piece = 120 * kibibyte;  // within the kernel's limit on one argument
constexpr std::size_t longest_answer = 256 * kibibyte;
constexpr std::size_t most_remembered = 16'384;

// The first line of the keeper's answer.
struct Acceptance {
  std::string refusal;  // the kind of error; empty: none
  std::string message;

  static void describe(auto& self, auto& field) {
    field("refusal", self.refusal);
    field("message", self.message);
  }
};

void require_accepted(std::string_view line) {
  const auto answer = from_json_text<Acceptance>(line, "the code interpreter's answer");
  if (answer.refusal.empty()) {
    return;
  }
  const std::map<std::string, ErrorKind> kinds{{"not_found", ErrorKind::not_found},
                                               {"unsupported", ErrorKind::unsupported}};
  const auto kind = kinds.find(answer.refusal);
  throw Error(kind == kinds.end() ? ErrorKind::invalid : kind->second,
              abbreviate(answer.message, 4 * kibibyte));
}

std::optional<int> exit_code_of(const Operation& outcome) {
  const bool has_exited = outcome.state == OperationState::completed && outcome.result &&
                          outcome.result->ending.reason == EndReason::exited;
  return has_exited ? outcome.result->ending.exit_code : std::nullopt;
}

std::string failure_of(const Operation& outcome) {
  std::string text = outcome.reason.value_or(std::string(name_of(outcome.state)));
  if (outcome.result) {
    const std::string_view said = trim(outcome.result->standard_error.text);
    text = said.empty() || !exit_code_of(outcome) ? describe_ending(outcome.result->ending)
                                                  : std::string(said);
  }
  return text + " (operation " + outcome.operation_id + ")";
}

std::string abort_event(const Operation& outcome) {
  return json::serialize(json::object{{"type", "error"},
                                      {"name", "CellAborted"},
                                      {"value", to_utf8(failure_of(outcome))},
                                      {"traceback", ""}}) +
         "\n";
}

// It starts the ids of its contexts, so that policy knows the language of every cell.
std::string language_name(const std::string& given) {
  std::string name = lower_case(given.empty() ? "python" : given);
  if (name.size() > 64 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+#._-") != std::string::npos) {
    refuse_input(in_backticks(given) + " is not the name of a language");
  }
  const std::map<std::string, std::string> aliases{
      {"js", "javascript"}, {"ts", "typescript"}, {"python3", "python"}};
  const auto alias = aliases.find(name);
  return alias == aliases.end() ? name : alias->second;
}

std::string language_of(const std::string& context_id) {
  return context_id.substr(0, context_id.rfind('-'));
}

// Under another spelling of its language, a cell would get past the rules for that.
void validate_context_id(const std::string& context_id) {
  if (context_id.size() > 128 || context_id.find('-') == std::string::npos ||
      language_name(language_of(context_id)) != language_of(context_id)) {
    throw Error(ErrorKind::not_found, "there is no context " + in_backticks(context_id));
  }
}

struct CellTerms {
  std::string context_id;
  std::map<std::string, std::string> env;

  static void describe(auto& self, auto& field) {
    field("context_id", self.context_id);
    field("env", self.env);
  }
};

// The code is in the arguments, where rules and lists look for a command.
ExecAction action_for(const Cell& cell) {
  if (!cell.context_id.empty() && !cell.language.empty()) {
    refuse_input("a cell takes `context_id` or `language`, and not both");
  }
  validate_text(cell.code, longest_code, "the code");
  validate_variables(cell.env);
  std::string language = language_name(cell.language);
  CellTerms terms{language + "-default", cell.env};
  if (!cell.context_id.empty()) {
    validate_context_id(cell.context_id);
    terms.context_id = cell.context_id;
    language = language_of(cell.context_id);
  }
  ExecAction action{.argv = {std::string(keeper_folder) + "/run-cell", language},
                    .input = to_json_text(terms)};
  for (std::string_view rest = cell.code; !rest.empty();) {
    std::string_view piece = utf8_prefix(rest, longest_piece);
    // Between lines if it can be, since a secret is masked only within one argument.
    if (const std::size_t end = piece.rfind('\n');
        piece.size() < rest.size() && end != std::string_view::npos) {
      piece = piece.substr(0, end + 1);
    }
    action.argv.emplace_back(piece);
    rest.remove_prefix(piece.size());
  }
  return action;
}

enum class Relayed : std::uint8_t { nothing, whole_lines, part_of_a_line };

Relayed relay_answer(InsideRun& run, const CellOutput& output) {
  std::string bytes;
  while (bytes.find('\n') == std::string::npos) {
    const std::string more = run.read();
    if (more.empty()) {
      return bytes.empty() ? Relayed::nothing : Relayed::part_of_a_line;
    }
    if (bytes.size() > longest_answer) {
      throw Error(ErrorKind::invalid, "the code interpreter's answer cannot be understood");
    }
    bytes += more;
  }
  const std::size_t end = bytes.find('\n');
  if (!bytes.starts_with("{}\n")) {
    // A refusal is all that it says, and its operation is to end by itself.
    while (!run.read().empty()) {
    }
    require_accepted(std::string_view(bytes).substr(0, end));
  }
  output.begin(run.operation_id());
  output.write(std::string_view(bytes).substr(end + 1));
  char last = bytes.back();
  for (bytes = run.read(); !bytes.empty(); bytes = run.read()) {
    output.write(bytes);
    last = bytes.back();
  }
  return last == '\n' ? Relayed::whole_lines : Relayed::part_of_a_line;
}

}  // namespace

void Interpreter::run(const Asker& asker, const Cell& cell, const CellOutput& output) {
  ask_keeper(asker, action_for(cell), output);
}

CodeContext Interpreter::create_context(const Asker& asker, const std::string& language,
                                        const std::string& cwd) {
  validate_text(cwd, 4095, "`cwd`");
  return from_json_text<CodeContext>(
      ask_about_contexts(asker, {"create", language_name(language), cwd}), "the new context");
}

std::vector<CodeContext> Interpreter::list_contexts(const Asker& asker) {
  return from_json_text<std::vector<CodeContext>>(ask_about_contexts(asker, {"list"}),
                                                  "the list of contexts");
}

void Interpreter::restart_context(const Asker& asker, const std::string& context_id) {
  validate_context_id(context_id);
  ask_about_contexts(asker, {"restart", context_id});
}

void Interpreter::remove_context(const Asker& asker, const std::string& context_id) {
  validate_context_id(context_id);
  ask_about_contexts(asker, {"remove", context_id});
}

// The answer is the first line after the acceptance.
std::string Interpreter::ask_about_contexts(const Asker& asker, std::vector<std::string> words) {
  words.insert(words.begin(), std::string(keeper_folder) + "/contexts");
  std::string answer;
  const auto collect = [&](std::string_view bytes) {
    if (answer.size() + bytes.size() > longest_answer) {
      throw Error(ErrorKind::invalid, "the code interpreter's answer is longer than the limit of " +
                                          format_size(longest_answer));
    }
    answer += bytes;
  };
  ask_keeper(asker, {.argv = std::move(words)}, {[](const std::string&) {}, collect});
  return answer.substr(0, answer.find('\n'));
}

void Interpreter::ask_keeper(const Asker& asker, const ExecAction& action,
                             const CellOutput& output) {
  for (bool starts = !has_started(asker.place.sandbox().record->environment_id);; starts = true) {
    if (starts) {
      start_keeper(asker);
    }
    InsideRun run(asker, action);
    const Relayed relayed = relay_answer(run, output);
    const std::shared_ptr<const Operation> outcome = run.outcome();
    const int code = exit_code_of(*outcome).value_or(-1);
    if (relayed == Relayed::whole_lines && (code == 0 || code == cell_raised)) {
      return;
    }
    // With either, nothing has reached a kernel.
    if (relayed == Relayed::nothing && !starts && (code == no_keeper || code == no_program)) {
      continue;
    }
    asker.place.require_presence();
    if (relayed == Relayed::whole_lines) {
      output.write(abort_event(*outcome));
      return;
    }
    asker.place.require_result(*outcome);
    throw Error(ErrorKind::unavailable, "the code interpreter failed: " + failure_of(*outcome));
  }
}

// An operation of its own, so that a cancelled cell does not take the keeper along. Safe to repeat.
void Interpreter::start_keeper(const Asker& asker) {
  std::map<std::string, std::string> programs = interpreter_programs();
  std::string script = programs.extract("start.py").mapped();
  // JSON's strings are also Python's.
  script += "\n\nstart(" + to_json_text(std::string(keeper_folder)) + ", " +
            to_json_text(programs) + ")\n";
  InsideRun run(asker,
                {.argv = {"python3", "-I", "-", "start-interpreter"}, .input = std::move(script)});
  while (!run.read().empty()) {
  }
  const std::shared_ptr<const Operation> outcome = run.outcome();
  asker.place.require_result(*outcome);
  if (exit_code_of(*outcome) == no_program) {
    throw Error(ErrorKind::unsupported,
                "the code interpreter needs `python3` in the sandbox; use a template that has it "
                "and ipykernel");
  }
  if (exit_code_of(*outcome) != 0) {
    throw Error(ErrorKind::unavailable,
                "cannot start the code interpreter: " + failure_of(*outcome));
  }
  const std::scoped_lock lock(mutex_);
  if (started_.size() == most_remembered) {
    started_.clear();
  }
  started_.insert(asker.place.sandbox().record->environment_id);
}

bool Interpreter::has_started(const std::string& environment_id) {
  const std::scoped_lock lock(mutex_);
  return started_.contains(environment_id);
}

}  // namespace provost::e2b
