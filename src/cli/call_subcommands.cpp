// `call`, `capability`, and what `op` does about a call afterwards.

#include <unistd.h>

#include "base/descriptor.h"
#include "base/http/problem.h"
#include "base/ids.h"
#include "base/text.h"
#include "cli/approval_wait.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "contract/capability.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

std::string capability_path(const std::string& name) {
  return "/v1/capabilities/" + http::percent_encode(name);
}

JsonText schema_of(const std::string& capability) {
  try {
    return read_reply<CapabilityOutline>(Client().get(capability_path(capability))).input;
  } catch (const http::Problem& problem) {
    // The call itself gets the better answer: the nearest name, or the outcome under a known id.
    if (problem.kind() == ErrorKind::not_found || problem.kind() == ErrorKind::invalid) {
      return {};
    }
    throw;
  }
}

JsonText arguments_of_call(const Arguments& arguments) {
  json::object values;
  for_each_value(arguments, "args", [&](const std::string& text) {
    const Document document = json_document(text, "the text");
    Node(document).members();
    values = Node(document).typed_value().get_object();
  });
  std::map<std::string, std::string> pairs;
  for_each_value(arguments, "arg", [&](const std::string& pair) { add_pair(pairs, pair); });
  const JsonText schema = pairs.empty() ? JsonText() : schema_of(arguments.operands.front());
  for (const auto& [name, text] : pairs) {
    values[to_utf8(name)] = to_json(typed_argument(schema, name, text));
  }
  return {exact_json(values)};
}

// On a terminal the last line is ended, since the replies of servers often leave it open.
void copy_reply(const std::string& operation_id, std::string_view log, int descriptor) {
  const bool is_terminal = isatty(descriptor) != 0;
  bool ends_line = true;
  Client().download(operation_path(operation_id, log), [&](std::string_view bytes) {
    write_all(descriptor, is_terminal ? printable_lines(bytes) : std::string(bytes));
    ends_line = bytes.empty() ? ends_line : bytes.ends_with('\n');
  });
  write_all(descriptor, ends_line || !is_terminal ? "" : "\n");
}

// The reply passes through, as a command's output would.
int report_call(const Arguments& arguments, const call::Outcome& outcome) {
  const Observation& observation = outcome.observation;
  if (observation.result && !arguments.wants_json()) {
    copy_reply(observation.operation_id, "/logs/stdout", STDOUT_FILENO);
    if (observation.result->standard_error.bytes > 0) {
      copy_reply(observation.operation_id, "/logs/stderr", STDERR_FILENO);
    }
  }
  return call::report(arguments, outcome);
}

int call_capability(const Arguments& arguments) {
  Proposal proposal{.operation_id = arguments.value("operation-id").value_or(new_id("op")),
                    .run_id = arguments.value("run-id").value_or(""),
                    .action = CallAction{arguments.operands.front(), arguments_of_call(arguments)},
                    .timeout = parsed_value(arguments, "timeout", parse_duration)};
  for_each_value(arguments, "label",
                 [&](const std::string& pair) { add_pair(proposal.labels, pair); });
  proposal.validate();
  if (arguments.has(call::detach_flag.name)) {
    return call::carry_out(arguments, std::move(proposal), false);
  }
  try {
    return report_call(
        arguments,
        outcome_after_approval(
            arguments, Client().post("/v1/operations", to_json_text(proposal, Emit::set_only))));
  } catch (const http::ConnectionLost& error) {
    return call::report_unknown(arguments, proposal.operation_id, proposal.run_id, error);
  }
}

std::string format_capabilities(const std::vector<CapabilityOutline>& capabilities) {
  std::vector<Row> rows{{"CAPABILITY", "RISK", "CHANNELS", "DESCRIPTION"}};
  for (const CapabilityOutline& capability : capabilities) {
    rows.push_back({capability.name, text_of(capability.risk), join(capability.channels, ","),
                    abbreviate(capability.description, 80)});
  }
  return format_table(rows);
}

int list_capabilities(const Arguments& arguments) {
  show_reply<std::vector<CapabilityOutline>>(arguments, Client().get("/v1/capabilities"),
                                             format_capabilities);
  return 0;
}

int show_capability(const Arguments& arguments) {
  print_reply(Client().get(capability_path(arguments.operands.front())));
  return 0;
}

// It has done its job once the outcome is known, unless checks then speak against it.
int report_finding(const Arguments& arguments, const std::string& reply) {
  const auto observation = read_reply<Observation>(reply);
  print(arguments.wants_json() ? reply : printable(observation.summary) + "\n");
  const bool is_open = observation.state == OperationState::unknown ||
                       observation.state == OperationState::needs_human;
  const bool is_judged =
      observation.state == OperationState::completed && observation.verdict != Verdict::unverified;
  return is_open || is_judged ? exit_code_for(observation) : 0;
}

int reconcile_operation(const Arguments& arguments) {
  return report_finding(arguments,
                        Client().post(operation_path(arguments.operands.front(), "/reconcile")));
}

int resolve_operation(const Arguments& arguments) {
  if (arguments.has("applied") == arguments.has("absent")) {
    refuse_input("give either --applied or --absent");
  }
  const ResolutionRequest word{arguments.has("applied"), arguments.value("note").value_or(""),
                               arguments.value("resource-id")};
  return report_finding(
      arguments,
      Client().post(operation_path(arguments.operands.front(), "/resolve"), to_json_text(word)));
}

int compensate_operation(const Arguments& arguments) {
  return report_call(
      arguments,
      outcome_after_approval(
          arguments, Client().post(operation_path(arguments.operands.front(), "/compensate"))));
}

}  // namespace

std::vector<Subcommand> call_subcommands() {
  return {
      {"call",
       "CAPABILITY",
       "Carry out a business action that config.yaml declares, at most once. The target's reply "
       "goes to standard output. Interrupting this leaves the operation as it is.",
       "provost call orders.create --arg sku=A-17 --operation-id order-42",
       {{"arg", "K=V", "An argument, of the type that the capability gives it. Default: none.",
         Repeat::many},
        {"args", "JSON", "The arguments as one object. Default: none."},
        {"operation-id", "ID",
         "Sent again, the same id gives the first outcome. Default: a new one."},
        {"run-id", "ID", "The Run that it belongs to. Default: one of its own."},
        {"label", "K=V", "A label to find it by. Default: none.", Repeat::many},
        {"timeout", "T", "How long to wait for each reply. Default: the capability's."},
        call::detach_flag,
        call::no_wait_flag},
       call_capability},
      {"capability list",
       "",
       "List the capabilities that can be called.",
       "provost capability list",
       {},
       list_capabilities},
      {"capability show",
       "NAME",
       "Show a capability with the schema of its arguments.",
       "provost capability show orders.create",
       {},
       show_capability},
      {"op reconcile",
       "OP",
       "Ask the target whether a call has happened, and make the ledger follow it. Exits 123 if it "
       "still cannot be told, and 121 if it has happened and its checks fail.",
       "provost op reconcile order-42",
       {},
       reconcile_operation},
      {"op resolve",
       "OP",
       "Record what a person has found out about an operation whose outcome is in doubt.",
       "provost op resolve order-42 --applied --note 'it is order 1017 in the shop'",
       {{"applied", "", "It has happened. Default: one of the two is required."},
        {"absent", "", "It has not happened, and will not. Default: one of the two is required."},
        {"resource-id", "ID", "What the target calls the thing that it made. Default: none."},
        {"note", "TEXT", "How that is known, for the record. Default: none."}},
       resolve_operation},
      {"op compensate",
       "OP",
       "Undo a call whose effect is confirmed, by a new call of its capability's compensation.",
       "provost op compensate order-42",
       {call::no_wait_flag},
       compensate_operation},
  };
}

}  // namespace provost::cli
