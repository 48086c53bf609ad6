// `run`, `submit` and `task run`: the subcommands that make something happen.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/ids.h"
#include "cli/batch.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/flag_values.h"
#include "cli/operation_call.h"
#include "cli/proposal_file.h"
#include "cli/reply.h"
#include "cli/settings.h"
#include "cli/stream_client.h"
#include "cli/task_file.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

int run(const Arguments& arguments) {
  return call::carry_out(arguments, proposal_from_flags(arguments, Defaults::of_caller()),
                         may_have_input());
}

BatchOptions batch_options(const Arguments& arguments) {
  const std::uint64_t parallel = parsed_value(arguments, "parallel", parse_count).value_or(1);
  if (parallel == 0 || parallel > most_parallel) {
    refuse_input("--parallel must be from 1 to " + std::to_string(most_parallel));
  }
  if (arguments.has("detach")) {
    refuse_input("--detach is for a single proposal");
  }
  return {parallel, arguments.has("retry"), arguments.wants_json(),
          !arguments.has(call::no_wait_flag.name)};
}

int submit(const Arguments& arguments) {
  BatchTerms terms{.run_id = arguments.value("run-id").value_or("")};
  for_each_value(arguments, "label",
                 [&](const std::string& pair) { add_pair(terms.labels, pair); });
  const std::string& path = arguments.operands.front();
  const std::string name = path == "-" ? "standard input" : path;
  Descriptor file = path == "-" ? duplicate(STDIN_FILENO) : open_file(path, O_RDONLY);
  struct stat status{};
  check_call(fstat(file.get(), &status), "read", name);
  if (S_ISDIR(status.st_mode)) {
    throw SystemError(EISDIR, "read", name);
  }
  // A pipe can be read only once, and lies in no folder that its author could mean.
  const bool is_regular = path != "-" && S_ISREG(status.st_mode);
  if (!is_regular) {
    file = copy_to_scratch_file(file.get());
  }
  const std::string folder = is_regular ? parent_of(absolute_path(path)) : "";
  const bool is_named_single =
      path.ends_with(".json") || path.ends_with(".yaml") || path.ends_with(".yml");
  if (path.ends_with(".jsonl") || path.ends_with(".ndjson") || looks_like_batch(file.get()) ||
      (!is_named_single && (arguments.has("parallel") || arguments.has("retry")))) {
    const BatchOptions options = batch_options(arguments);
    BatchFile batch(file.get(), name, folder, terms);
    return run_batch(batch, options);
  }
  if (arguments.has("retry")) {
    refuse_input("--retry is for JSON Lines; `provost op retry` retries a single operation");
  }
  Proposal proposal =
      read_proposal(InputFile{name, folder, read_to_end(file.get(), 16 * mebibyte, name)});
  add_terms(proposal, terms);
  return call::carry_out(arguments, std::move(proposal), false);
}

std::string format_run(const RunReport& report) {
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
  if (report.state == RunState::running || report.state == RunState::interrupted ||
      report.state == RunState::waiting) {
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
  const bool waits = !arguments.has(call::no_wait_flag.name);
  StreamClient stream(Client().upgrade(std::string("/v1/runs?output=") +
                                           (is_for_people ? "true" : "false") +
                                           (waits ? "" : "&wait_for_approval=false"),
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
        call::tell_account(stream, observation, task.steps.at(started - 1).artifacts);
      }
    } else if (is_for_people) {
      const std::string name = read_reply<RunStep>(frame.payload).name;
      // A resumed Run begins further on.
      const auto step = std::ranges::find(task.steps, name, &TaskStep::name);
      started = static_cast<std::size_t>(step - task.steps.begin()) + 1;
      stream.take_output_as_text(step != task.steps.end() &&
                                 task.proposal_for(*step).is_on_screen());
      stream.remark_after_output("[" + std::to_string(started) + "/" +
                                 std::to_string(task.steps.size()) + "] " + name);
    }
  }
  const auto report = read_reply<RunReport>(frame.payload);
  if (is_for_people) {
    stream.remark_after_output(format_run(report));
  } else {
    print_reply(frame.payload);
  }
  const bool is_parked =
      std::ranges::count(report.steps, std::optional(OperationState::awaiting_approval),
                         &StepReport::state) > 0;
  return is_parked && !waits ? exit_awaiting_approval : exit_code_of(report, last_code);
}

int run_task(const Arguments& arguments) {
  Task task = read_task(InputFile::read(arguments.operands.front()), Defaults::of_caller());
  task.run_id = arguments.value("run-id").value_or(task.run_id);
  task.resume_in = arguments.value("resume-in").value_or("");
  task.resume = arguments.has("resume") || arguments.has("resume-in");
  if (task.run_id.empty() && !task.resume) {
    task.run_id = new_id("run");
  }
  task.validate();
  try {
    return follow_task(arguments, task);
  } catch (const http::ConnectionLost& error) {
    remark("the outcome is unknown: " + std::string(error.what()) +
           "\nnothing was sent again; `provost op list --run-id " + task.run_id +
           "` tells what was recorded, and --resume goes on");
    if (arguments.wants_json()) {
      print_json(to_json(RunReport{.run_id = task.run_id, .state = RunState::interrupted}));
    }
    return exit_cannot_tell;
  }
}

}  // namespace

std::vector<Subcommand> run_subcommands() {
  return {
      {"run", command_operands,
       "Run a command in a fresh sandbox, verify it, and save what it changed. Input, output and "
       "signals pass through as if it ran directly; a second interrupt cancels it. The default "
       "limits are those under `limits` in config.yaml, if it sets them.",
       "provost run --check 'npm test' --only 'src/**' -- ./fix.sh", call::run_flags(), run},
      {"task run",
       "FILE",
       "Run the steps of a YAML file in one sandbox, until one does not succeed. The file's keys "
       "are the flags of `run`, with _ for -. Each of its `steps` has `run`, `browser`, `desktop`, "
       "or `call` and `args`, "
       "and may have `name`, "
       "`timeout`, `artifact`, `checks` and the check flags. Paths are relative to the file. With "
       "`environment: NAME`, the steps run in that living environment.",
       "echo 'steps: [{run: ./fix.sh, check: make test}]' | provost task run -",
       {{"run-id", "ID",
         "Sent again, the same id runs nothing and reports the first Run. Default: the file's "
         "run_id, or a new id."},
        {"resume", "",
         "Go on with that Run after its last finished step, on the base plus that step's patch. "
         "Default: only report it."},
        {"resume-in", "ENV", "The same, in this living environment. Default: a rebuilt one."},
        call::no_wait_flag},
       run_task},
      {"submit",
       "FILE",
       "Run one proposal, written as JSON or YAML, or many as JSON Lines. A FILE of - is standard "
       "input. Paths in it are relative to the file, and the workspace is empty unless it names "
       "one. Given again, a file of many goes on where it was, and runs nothing twice.",
       R"(echo '{"action": {"type": "exec", "argv": ["uname"]}}' | provost submit -)",
       {{"parallel", "N", "Run this many lines at once. Default: 1."},
        {"label", "K=V", "Add this label to each proposal. Default: none.", Repeat::many},
        {"run-id", "ID", "The Run of each proposal that names none. Default: one of its own."},
        {"retry", "",
         "Retry the lines that met a fault of the platform, where that is safe. Default: only "
         "those that did not run."},
        call::detach_flag,
        call::no_wait_flag},
       submit},
  };
}

}  // namespace provost::cli
