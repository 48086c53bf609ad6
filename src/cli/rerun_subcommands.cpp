// `replay`, `op retry`, `op manifest` and `op packages`.

#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/operation_call.h"
#include "cli/package_table.h"
#include "cli/reply.h"
#include "contract/approval.h"
#include "contract/rerun.h"
#include "contract/template.h"

namespace provost::cli {
namespace {

struct ProgressLine {
  std::optional<std::string> progress;

  static void describe(auto& self, auto& field) { field("progress", self.progress); }
};

std::string shortened(const std::string& value) {
  return value.starts_with("sha256:") ? value.substr(0, 19) : value;
}

std::string format_differences(const std::vector<Difference>& list, const std::string& indent) {
  std::string text;
  for (const Difference& difference : list) {
    text += indent;
    text += printable(difference.name + ": " + shortened(difference.before) + " -> " +
                      shortened(difference.after));
    text += "\n";
  }
  return text;
}

std::string format_step(const ReplayedStep& step) {
  std::string text = "  " + std::string(name_of(step.outcome)) + ": " + printable(step.command) +
                     " (" + step.operation_id +
                     (step.replay_operation_id ? ", now " + *step.replay_operation_id : "") + ")\n";
  text += step.reason.empty() ? "" : "    " + printable(step.reason) + "\n";
  text += format_differences(step.differences, "    ");
  text += format_differences(step.incidental, "    not counted: ");
  for (const std::string& request : step.held_back) {
    text.append("    held back: ").append(printable(request)).append("\n");
  }
  return text;
}

std::string format_replay(const ReplayReport& report) {
  std::string text = std::string(name_of(report.outcome)) + ": " + printable(report.summary) + "\n";
  if (!report.drift.empty()) {
    text += "\nenvironment:\n" + format_differences(report.drift, "  ");
  }
  text += "\noperations, replayed as " + report.run_id + ":\n";
  for (const ReplayedStep& step : report.steps) {
    text += format_step(step);
  }
  for (const std::string& warning : report.warnings) {
    text.append("\nwarning: ").append(printable(warning)).append("\n");
  }
  return text;
}

// Tells the progress, and returns the report.
std::string follow_replay(const ReplayRequest& request, bool is_for_people) {
  std::string pending;
  std::string report;
  const auto take = [&](std::string_view bytes) {
    pending += bytes;
    if (bytes.find('\n') == std::string::npos) {
      return;
    }
    for (std::size_t end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
      report = pending.substr(0, end);
      pending.erase(0, end + 1);
      if (const auto line = read_reply<ProgressLine>(report).progress;
          line && (is_for_people || line->starts_with(waiting_for_approval))) {
        remark(*line);
      }
    }
  };
  Client().post("/v1/replays?progress=true", to_json_text(request, Emit::set_only), take);
  return report;
}

int replay(const Arguments& arguments) {
  const ReplayRequest request{
      arguments.operands.front(), arguments.value("template").value_or(""),
      arguments.has("image") ? absolute_image(*arguments.value("image")) : "",
      arguments.value("provider").value_or(""), arguments.has("strict")};
  request.validate();
  try {
    const ReplayOutcome outcome =
        show_reply<ReplayReport>(arguments, follow_replay(request, !arguments.wants_json()),
                                 format_replay)
            .outcome;
    if (outcome == ReplayOutcome::inconclusive) {
      return exit_cannot_tell;
    }
    return outcome == ReplayOutcome::reproduced ? 0 : exit_check_failed;
  } catch (const http::ConnectionLost& error) {
    const ReplayReport lost{.replay_of = request.of,
                            .summary = "the replay was cut off: " + std::string(error.what())};
    show_reply<ReplayReport>(arguments, to_json_text(lost), format_replay);
    return exit_cannot_tell;
  }
}

int retry(const Arguments& arguments) {
  const std::string reply =
      Client().post(operation_path(arguments.operands.front(), "/retry?detach=true"));
  const auto attempt = read_reply<Observation>(reply);
  if (arguments.has("detach")) {
    print(arguments.wants_json() ? reply : attempt.operation_id + "\n");
    return is_in_flight(attempt.state) ? 0 : exit_code_for(attempt);
  }
  if (!arguments.wants_json()) {
    remark("the attempt is " + attempt.operation_id);
  }
  if (attempt.state == OperationState::awaiting_approval &&
      arguments.has(call::no_wait_flag.name)) {
    return call::report(arguments, {attempt, reply});
  }
  return call::attach(arguments, attempt.operation_id);
}

std::string format_manifest(const Manifest& manifest) {
  std::vector<Row> rows;
  for (Difference& fact : differences(Manifest(), manifest)) {
    rows.push_back({std::move(fact.name), std::move(fact.after)});
  }
  return format_table(rows);
}

int show_manifest(const Arguments& arguments) {
  const std::string reply = Client().get(operation_path(arguments.operands.front(), "/manifest"));
  const std::optional<std::string> other = arguments.value("diff");
  if (!other) {
    show_reply<Manifest>(arguments, reply, format_manifest);
    return 0;
  }
  const std::vector<Difference> found =
      differences(read_reply<Manifest>(reply),
                  read_reply<Manifest>(Client().get(operation_path(*other, "/manifest"))));
  if (arguments.wants_json()) {
    print_json(to_json(found));
  } else {
    print(format_differences(found, ""));
  }
  return found.empty() ? 0 : exit_no;
}

int list_packages(const Arguments& arguments) {
  const std::string query = arguments.has("fetched") ? "?fetched=true" : "";
  show_packages(arguments,
                Client().get(operation_path(arguments.operands.front(), "/packages") + query));
  return 0;
}

}  // namespace

std::vector<Subcommand> rerun_subcommands() {
  return {
      {"op retry",
       "OP",
       "Make a new attempt, if that can repeat no outside effect, and exit as `run` would have. "
       "Given again, it reports the same attempt.",
       "provost op retry fix-7",
       {{"detach", "", "Print the attempt's id and return at once. Default: wait for it."},
        call::no_wait_flag},
       retry},
      {"op manifest",
       "OP",
       "Show what an operation, or the first of a Run, ran on.",
       "provost op manifest fix-7 --diff fix-8",
       {{"diff", "OP",
         "Name what differs in this one's, and exit 1 if anything does. Default: show all."}},
       show_manifest},
      {"op packages",
       "OP",
       "List the packages of the system that an operation started from. With --json, as CycloneDX.",
       "provost op packages fix-7 --fetched",
       {{"fetched", "", "List those that it, or all of a Run, fetched instead. Default: off."}},
       list_packages},
      {"replay",
       "RUN",
       "Run a Run, an operation, or all the operations of a living environment again, in a fresh "
       "environment whose network can only read, and name what differs. Exits 0 if the results are "
       "the same, 121 if they differ, and 123 if nobody can tell.",
       "provost replay nightly-7 --template python:2",
       {{"template", "NAME", "Use this template. Default: the recorded one, by its digest."},
        {"image", "REF", "Use this image. Default: the recorded one, by its digest."},
        {"provider", "NAME", "Run it there. Default: where it ran."},
        {"strict", "",
         "Also count other logs and any change of the environment. Default: only name them."}},
       replay},
  };
}

}  // namespace provost::cli
