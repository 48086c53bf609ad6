// `op`: looks at operations, waits for them and cancels them.

#include <unistd.h>

#include <algorithm>
#include <future>

#include "base/text.h"
#include "cli/account.h"
#include "cli/cancel_matching.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/flag_values.h"
#include "cli/operation_call.h"
#include "cli/reply.h"
#include "contract/diagnosis.h"

namespace provost::cli {
namespace {

constexpr std::size_t largest_json_log = 64 * mebibyte;

// What the daemon adds to the full record.
struct Summarized {
  std::string summary;

  static void describe(auto& self, auto& field) { field("summary", self.summary); }
};

struct Logs {
  std::string operation_id;
  std::optional<std::string> standard_output;
  std::optional<std::string> standard_error;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("stdout", self.standard_output);
    field("stderr", self.standard_error);
  }
};

std::string operation_target(const Arguments& arguments, std::string_view below = {}) {
  return operation_path(arguments.operands.front(), below);
}

std::string format_operations(const std::vector<OperationSummary>& operations) {
  std::vector<Row> rows{{"OPERATION", "CREATED", "STATE", "VERDICT", "COMMAND"}};
  for (const OperationSummary& operation : operations) {
    rows.push_back({operation.operation_id, format_to_the_second(operation.created_at),
                    text_of(operation.state), text_of(operation.verdict),
                    abbreviate(operation.command, 60)});
  }
  return format_table(rows);
}

int list_operations(const Arguments& arguments) {
  http::Fields query;
  const auto pass_on = [&](std::string_view flag, const std::string& key, const auto& check) {
    for_each_value(arguments, flag, [&](const std::string& value) {
      check(value);
      query.push_back({key, value});
    });
  };
  const auto as_it_is = [](const std::string&) {};
  std::map<std::string, std::string> labels;
  pass_on("run-id", "run_id", as_it_is);
  pass_on("environment", "environment", as_it_is);
  pass_on("state", "state", parse_choice<OperationState>);
  pass_on("label", "label", [&](const std::string& value) { add_pair(labels, value); });
  pass_on("before", "before", as_it_is);
  pass_on("limit", "limit", parse_count);
  show_reply<std::vector<OperationSummary>>(
      arguments, Client().get(http::with_query("/v1/operations", query)), format_operations);
  return 0;
}

void add_call_facts(const Operation& operation, std::vector<Row>& rows) {
  const CallRecord& call = operation.call;
  const std::vector<Row> optional{{"approval", operation.approval_id.value_or("")},
                                  {"duplicate of", operation.duplicate_of.value_or("")},
                                  {"resource", call.resource_id.value_or("")},
                                  {"before", abbreviate(call.before_state.text, 200)},
                                  {"after", abbreviate(call.after_state.text, 200)}};
  std::ranges::copy_if(optional, std::back_inserter(rows),
                       [](const Row& row) { return !row[1].empty(); });
  for (const RuleReport& report : operation.decision.reported) {
    rows.push_back({"report only", report.rule_id + " would " + text_of(report.effect)});
  }
  for (const Candidate& candidate : call.routing.value_or(Routing()).candidates) {
    rows.push_back({"route " + candidate.route, candidate.rejected_reason.value_or("selected")});
  }
  for (const Attempt& attempt : call.attempts) {
    rows.push_back({"attempt", attempt.route + ", " + text_of(attempt.delivery) +
                                   (attempt.problem.empty() ? "" : ": " + attempt.problem)});
  }
  for (const Reconciliation& found : call.reconciliations) {
    rows.push_back({"found", text_of(found.finding) + ", by " + found.by +
                                 (found.detail.empty() ? "" : ": " + found.detail)});
  }
}

std::vector<Row> facts_of(const Operation& operation) {
  const Decision& decision = operation.decision;
  std::vector<Row> rows{
      {"operation", operation.operation_id},
      {"run", operation.run_id},
      {"state", text_of(operation.state)},
      {"verdict", text_of(operation.verdict)},
      {"command", shell_words(words_of(operation.proposal.action))},
      {"target", operation.target},
      {"caller", operation.caller.subject() + " of tenant " + operation.caller.tenant},
      {"decision", text_of(decision.effect) + " by " + decision.rule_id + ": " + decision.reason},
      {"created", format_time(operation.created_at)},
  };
  add_call_facts(operation, rows);
  if (operation.environment_id) {
    rows.push_back({"environment", *operation.environment_id});
  }
  for (const Limit& limit : operation.boundary.value_or(Boundary{}).limits) {
    rows.push_back({limit.name + " limit", limit.value + ", enforced by " + limit.enforced_by});
  }
  if (operation.result) {
    const ResourceUsage& usage = operation.result->ending.usage;
    rows.push_back({"result", describe_ending(operation.result->ending)});
    rows.push_back({"usage", std::to_string(usage.wall_ms) + " ms, " +
                                 std::to_string(usage.cpu_ms) + " ms of CPU, " +
                                 std::to_string(usage.peak_memory_mb) + " MiB"});
  }
  for (const std::string& warning : operation.warnings) {
    rows.push_back({"warning", warning});
  }
  return rows;
}

std::string section(std::string_view title, const std::string& lines) {
  return lines.empty() ? "" : "\n" + std::string(title) + ":\n" + lines;
}

std::string format_network(const std::vector<NetworkEvent>& events) {
  constexpr std::size_t most_shown = 100;
  std::vector<Row> rows;
  for (const NetworkEvent& event : std::span(events).first(std::min(events.size(), most_shown))) {
    const std::uint64_t bytes = event.bytes_sent + event.bytes_received;
    std::vector<std::string> notes{"by " + event.rule, bytes > 0 ? format_size(bytes) : "",
                                   event.secrets.empty() ? "" : "with " + join(event.secrets, " "),
                                   event.check ? "in check " + std::to_string(*event.check) : "",
                                   event.reason};
    std::erase(notes, "");
    rows.push_back({"", event.allowed ? "allowed" : "denied", std::to_string(event.count) + "x",
                    (event.method ? *event.method + " " : "") + event.host + ":" +
                        std::to_string(event.port) + abbreviate(event.path.value_or(""), 60),
                    join(notes, ", ")});
  }
  return format_table(rows) + (events.size() > most_shown ? "  and more, which --json has\n" : "");
}

int show_operation(const Arguments& arguments) {
  const std::string reply = Client().get(operation_target(arguments));
  show_reply<Operation>(arguments, reply, [&](const Operation& operation) {
    std::vector<Row> artifacts;
    for (const Artifact& artifact : operation.artifacts) {
      artifacts.push_back({"", artifact.artifact_id, format_size(artifact.size), artifact.path});
    }
    return printable(read_reply<Summarized>(reply).summary) + "\n\n" +
           format_table(facts_of(operation)) + section("checks", format_checks(operation.checks)) +
           section("network", format_network(operation.network_events)) +
           section("changes", format_changes(operation.changes)) +
           section("artifacts", format_table(artifacts));
  });
  return 0;
}

void download_log(const Arguments& arguments, Stream stream, const Client::Sink& sink) {
  const Offsets offsets = parsed_value(arguments, "offset", parse_offsets).value_or(Offsets{});
  const http::Fields query{{"offset", std::to_string(offsets.at(static_cast<std::size_t>(stream)))},
                           {"follow", arguments.has("follow") ? "true" : "false"}};
  Client().download(
      http::with_query(operation_target(arguments, "/logs/" + text_of(stream)), query), sink);
}

std::string read_log(const Arguments& arguments, Stream stream) {
  std::string log;
  download_log(arguments, stream, [&](std::string_view bytes) {
    log += bytes;
    if (log.size() > largest_json_log) {
      throw Error(ErrorKind::too_large, "the log is over the limit of " +
                                            format_size(largest_json_log) +
                                            " for --json; read it without, or from an --offset");
    }
  });
  return log;
}

int logs(const Arguments& arguments) {
  const std::optional<Stream> chosen = parsed_value(arguments, "stream", parse_choice<Stream>);
  if (arguments.wants_json()) {
    const auto read_if_wanted = [&](Stream stream) {
      return chosen.value_or(stream) == stream ? std::optional(read_log(arguments, stream))
                                               : std::nullopt;
    };
    print_json(to_json(Logs{arguments.operands.front(), read_if_wanted(Stream::standard_output),
                            read_if_wanted(Stream::standard_error)}));
    return 0;
  }
  if (call::would_show_page_on_terminal(arguments.operands.front())) {
    for (const Stream stream : {Stream::standard_output, Stream::standard_error}) {
      if (chosen.value_or(stream) == stream) {
        std::string text;
        download_log(arguments, stream, [&](std::string_view bytes) { text += bytes; });
        print(printable_lines(text));
      }
    }
    return 0;
  }
  if (chosen) {
    download_log(arguments, *chosen, print);
    return 0;
  }
  std::future<void> errors =
      std::async(arguments.has("follow") ? std::launch::async : std::launch::deferred, [&] {
        download_log(arguments, Stream::standard_error,
                     [](std::string_view bytes) { write_all(STDERR_FILENO, bytes); });
      });
  download_log(arguments, Stream::standard_output, print);
  errors.get();
  return 0;
}

int attach(const Arguments& arguments) {
  return call::attach(arguments, arguments.operands.front());
}

// It is not indented, because that could take it over its size limit.
Observation show_observation(const Arguments& arguments, const std::string& reply) {
  auto observation = read_reply<Observation>(reply);
  print(arguments.wants_json() ? reply : printable(observation.summary) + "\n");
  return observation;
}

int await_outcome(const Arguments& arguments) {
  const std::string target = operation_target(arguments, "/observation?wait=true");
  std::string reply;
  try {
    reply = Client().get(target);
  } catch (const http::ConnectionLost&) {
    // Asking again repeats nothing, and a daemon that has restarted knows what became of it.
    reply = Client().get(target);
  }
  return exit_code_for(show_observation(arguments, reply));
}

int cancel(const Arguments& arguments) {
  if (arguments.operands.empty() || arguments.has("run-id") || arguments.has("label")) {
    return cancel_matching(arguments);
  }
  const OperationState state =
      show_observation(arguments, Client().post(operation_target(arguments, "/cancel"))).state;
  return is_in_flight(state) || state == OperationState::unknown ? exit_cannot_tell : 0;
}

std::string format_explanation(const Explanation& explanation) {
  std::vector<Row> rows;
  for (const StageReport& stage : explanation.stages) {
    rows.push_back({"", text_of(stage.stage), text_of(stage.status), stage.detail});
  }
  return printable(explanation.summary) + "\n\n" + format_table(rows) +
         (explanation.next_step.empty() ? ""
                                        : "\nnext: " + printable(explanation.next_step) + "\n");
}

int explain(const Arguments& arguments) {
  show_reply<Explanation>(arguments, Client().get(operation_target(arguments, "/explanation")),
                          format_explanation);
  return 0;
}

}  // namespace

std::vector<Subcommand> operation_subcommands() {
  return {
      {"op list",
       "",
       "List operations, newest first.",
       "provost op list --state running --label team=web",
       {{"run-id", "ID", "Only those of this Run. Default: of any."},
        {"environment", "ENV", "Only those in this environment. Default: in any."},
        {"state", "STATE", "Only those in this state. Default: in any."},
        {"label", "K=V", "Only those with this label. Default: with any.", Repeat::many},
        {"before", "OP", "Only those older than this one, for paging. Default: from the newest."},
        {"limit", "N", "At most this many. Default: 100."}},
       list_operations},
      {"op show",
       "OP",
       "Show an operation's full record.",
       "provost op show fix-7 --json",
       {},
       show_operation},
      {"op logs",
       "OP",
       "Write what an operation printed, byte for byte. Its standard output goes to standard "
       "output, and its standard error to standard error.",
       "provost op logs fix-7 --follow",
       {{"follow", "", "Go on until the operation ends. Default: what is there now.", Repeat::once,
         'f'},
        {"stream", "NAME", "Only stdout or only stderr, to standard output. Default: both."},
        {"offset", "N[:M]",
         "Start at this byte of each stream, or at N of stdout and M of stderr. Default: 0."}},
       logs},
      {"op attach",
       "OP",
       "Take up a command again: its output, its input if that is still open, and its terminal. "
       "Signals go to the command, and a hang-up detaches. Exits as `run` would have. To only "
       "watch, use `op logs --follow`.",
       "provost op attach \"$(provost exec dev --detach -t -- bash)\"",
       {{"offset", "N[:M]",
         "Start at this byte of each stream, or at N of stdout and M of stderr. Default: 0, or the "
         "last 64K of a terminal."},
        call::detach_keys_flag},
       attach},
      {"op wait",
       "OP",
       "Wait for an operation to end, and exit as `run` would have.",
       "provost op wait \"$(provost run --detach -- make)\"",
       {},
       await_outcome},
      {"op cancel",
       "[OP]",
       "Stop an operation, and return once its processes are seen to be gone.",
       "provost op cancel fix-7",
       {{"run-id", "ID", "In place of OP, every live operation of this Run. Default: of any."},
        {"label", "K=V", "In place of OP, every live operation with this label. Default: with any.",
         Repeat::many}},
       cancel},
      {"op explain",
       "OP",
       "Name the first stage of the chain that went wrong.",
       "provost op explain fix-7",
       {},
       explain},
  };
}

}  // namespace provost::cli
