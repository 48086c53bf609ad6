// `run`, `submit` and `task run`: the subcommands that make something happen.

#include "base/glob.h"
#include "base/ids.h"
#include "cli/account.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/proposal_file.h"
#include "cli/reply.h"
#include "cli/settings.h"
#include "cli/stream_client.h"
#include "cli/task_file.h"

namespace provost::cli {
namespace {

constexpr Flag detach_flag{"detach", "",
                           "Print the operation's id and return at once. Default: wait for it."};
constexpr Flag no_wait_flag{"no-wait", "", "Do not wait for an approval. Default: wait."};

std::string as_text(bool value) {
  return value ? "true" : "false";
}

// Nothing is sent again: the first attempt may have had its effect.
int report_unknown(const Arguments& arguments, const Proposal& proposal, const Error& cause) {
  const Observation lost{.operation_id = proposal.operation_id,
                         .run_id = proposal.run_id,
                         .state = OperationState::unknown,
                         .summary = "the outcome is unknown: " + std::string(cause.what()),
                         .reason = cause.what()};
  remark(lost.summary + "\nnothing was sent again; `provost op show " + lost.operation_id +
         "` tells what was recorded");
  if (arguments.wants_json()) {
    print(to_json_text(lost) + "\n");
  }
  return exit_cannot_tell;
}

// It is printed as the daemon wrote it, because indenting could take it over its size limit.
void print_observation(std::string_view json_text) {
  print(std::string(json_text) + (json_text.ends_with('\n') ? "" : "\n"));
}

int start_detached(const Arguments& arguments, const Proposal& proposal) {
  const std::string request = to_json_text(proposal, Emit::set_only);
  const std::string reply = Client().post("/v1/operations?detach=true", request);
  const auto observation = read_reply<Observation>(reply);
  const bool was_refused = observation.state == OperationState::denied ||
                           observation.state == OperationState::not_executed;
  if (arguments.wants_json()) {
    print_observation(reply);
  } else if (was_refused) {
    remark(account_of(observation));
  } else {
    print(observation.operation_id + "\n");
  }
  return was_refused ? exit_code_for(observation) : 0;
}

void tell_account(StreamClient& stream, Observation observation,
                  const std::vector<std::string>& artifact_patterns) {
  // The other files were kept as the evidence of checks.
  const std::vector<Glob> wanted = compile_globs(artifact_patterns);
  std::erase_if(observation.artifacts, [&](const ArtifactRef& artifact) {
    return artifact.kind == ArtifactKind::file && !matches_any(wanted, artifact.path);
  });
  if (const std::string account = account_of(observation); !account.empty()) {
    stream.remark_after_output(account);
  }
}

int run_attached(const Arguments& arguments, const Proposal& proposal, bool with_input) {
  const std::string request = to_json_text(proposal, Emit::set_only);
  const std::string target =
      "/v1/operations?input=" + as_text(with_input) + "&output=" + as_text(!arguments.wants_json());
  StreamClient stream(Client().upgrade(target, request, stream_protocol));
  const Frame outcome = stream.next();
  const auto observation = read_reply<Observation>(outcome.payload);
  if (arguments.wants_json()) {
    print_observation(outcome.payload);
  } else {
    tell_account(stream, observation, proposal.artifacts);
  }
  return exit_code_for(observation);
}

int carry_out(const Arguments& arguments, Proposal proposal, bool with_input) {
  // With an id of our own making, even a reply that is lost leaves something to ask about.
  if (proposal.operation_id.empty()) {
    proposal.operation_id = new_id("op");
  }
  try {
    return arguments.has("detach") ? start_detached(arguments, proposal)
                                   : run_attached(arguments, proposal, with_input);
  } catch (const http::ConnectionLost& error) {
    return report_unknown(arguments, proposal, error);
  }
}

int run(const Arguments& arguments) {
  return carry_out(arguments, proposal_from_flags(arguments, Defaults::of_caller()),
                   may_have_input());
}

int submit(const Arguments& arguments) {
  return carry_out(arguments, read_proposal(InputFile::read(arguments.operands.front())), false);
}

std::string format_report(const RunReport& report) {
  std::vector<Row> rows;
  for (const StepReport& step : report.steps) {
    rows.push_back({"", step.name, step.state ? step.summary : "not run"});
  }
  const std::string table = format_table(rows);
  return "run " + report.run_id + " " + std::string(name_of(report.state)) +
         ", verdict: " + std::string(name_of(report.verdict)) + "\n" +
         table.substr(0, table.size() - 1);
}

// `last_code` is for the last step that was streamed. A Run that was known already streams none.
int exit_code_of(const RunReport& report, std::optional<int> last_code) {
  if (report.state == RunState::running || report.state == RunState::interrupted) {
    return exit_cannot_tell;
  }
  for (auto step = report.steps.rbegin(); !last_code && step != report.steps.rend(); ++step) {
    if (const std::optional<std::string>& id = step->operation_id) {
      const std::string reply = Client().get(operation_path(*id, "/observation"));
      last_code = exit_code_for(read_reply<Observation>(reply));
    }
  }
  const bool stopped_between_steps = report.state == RunState::stopped && last_code == 0;
  return stopped_between_steps ? exit_could_not : last_code.value_or(exit_could_not);
}

int follow_task(const Arguments& arguments, const Task& task) {
  const bool is_for_people = !arguments.wants_json();
  StreamClient stream(Client().upgrade("/v1/runs?output=" + as_text(is_for_people),
                                       to_json_text(task, Emit::set_only), stream_protocol));
  std::optional<int> last_code;
  std::size_t started = 0;
  Frame frame = stream.next();
  for (; frame.type_as<ServerFrame>() != ServerFrame::report; frame = stream.next()) {
    if (frame.type_as<ServerFrame>() == ServerFrame::observation) {
      auto observation = read_reply<Observation>(frame.payload);
      last_code = exit_code_for(observation);
      // A step's patch holds the earlier ones, so only the last is worth offering.
      if (last_code == 0 && started < task.steps.size()) {
        observation.changes.clear();
        observation.omitted_changes = 0;
      }
      if (is_for_people) {
        tell_account(stream, observation, task.steps.at(started - 1).artifacts);
      }
    } else if (is_for_people) {
      stream.remark_after_output("[" + std::to_string(++started) + "/" +
                                 std::to_string(task.steps.size()) + "] " +
                                 read_reply<RunStep>(frame.payload).name);
    }
  }
  const auto report = read_reply<RunReport>(frame.payload);
  if (is_for_people) {
    stream.remark_after_output(format_report(report));
  } else {
    print_reply(frame.payload);
  }
  return exit_code_of(report, last_code);
}

int run_task(const Arguments& arguments) {
  Task task = read_task(InputFile::read(arguments.operands.front()), Defaults::of_caller());
  task.run_id = arguments.value("run-id").value_or(task.run_id);
  if (task.run_id.empty()) {
    task.run_id = new_id("run");
  }
  task.validate();
  try {
    return follow_task(arguments, task);
  } catch (const http::ConnectionLost& error) {
    remark("the outcome is unknown: " + std::string(error.what()) +
           "\nnothing was sent again; `provost op list --run-id " + task.run_id +
           "` tells what was recorded");
    if (arguments.wants_json()) {
      print_json(to_json(RunReport{.run_id = task.run_id, .state = RunState::interrupted}));
    }
    return exit_cannot_tell;
  }
}

std::vector<Flag> run_flags() {
  std::vector<Flag> flags = proposal_flags();
  flags.insert(flags.end(), {detach_flag, no_wait_flag});
  return flags;
}

}  // namespace

std::vector<Subcommand> run_subcommands() {
  return {
      {"run", command_operands,
       "Run a command in a fresh sandbox, verify it, and save what it changed. Input, output and "
       "signals pass through as if it ran directly; a second interrupt cancels it. The default "
       "limits are those under `limits` in config.yaml, if it sets them.",
       "provost run --check 'npm test' --only 'src/**' -- ./fix.sh", run_flags(), run},
      {"task run",
       "FILE",
       "Run the steps of a YAML file in one sandbox, until one does not succeed. The file's keys "
       "are the flags of `run`, with _ for -. Each of its `steps` has `run` and may have `name`, "
       "`timeout`, `artifact`, `checks` and the check flags. Paths are relative to the file.",
       "echo 'steps: [{run: ./fix.sh, check: make test}]' | provost task run -",
       {{"run-id", "ID",
         "Sent again, the same id runs nothing and reports the first Run. Default: the file's "
         "run_id, or a new id."}},
       run_task},
      {"submit",
       "FILE",
       "Run one proposal, written as JSON or YAML. A FILE of - is standard input. Paths in it are "
       "relative to the file, and the workspace is empty unless it names one.",
       R"(echo '{"action": {"type": "exec", "argv": ["uname"]}}' | provost submit -)",
       {detach_flag, no_wait_flag},
       submit},
  };
}

}  // namespace provost::cli
