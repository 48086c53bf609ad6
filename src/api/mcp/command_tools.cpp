// The tools that run commands and checks, and that follow, cancel and list operations.

#include <algorithm>

#include "api/mcp/outcome.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/validation.h"
#include "harness/harness.h"
#include "harness/records.h"

namespace provost::mcp {
namespace {

constexpr std::size_t operations_listed = 20;
constexpr std::size_t longest_command_shown = 200;

struct CommandArguments {
  std::string command;
  std::string cwd;
  std::optional<std::string> input;
  std::optional<std::uint64_t> timeout_seconds;
  std::optional<std::uint64_t> wait_seconds;
  std::vector<std::string> artifacts;

  static void describe(auto& self, auto& field) {
    field("command", self.command, required);
    field("cwd", self.cwd);
    field("stdin", self.input);
    field("timeout_seconds", self.timeout_seconds);
    field("wait_seconds", self.wait_seconds);
    field("artifacts", self.artifacts);
  }
};

struct VerifyArguments {
  std::vector<std::string> checks;
  std::optional<std::uint64_t> wait_seconds;

  static void describe(auto& self, auto& field) {
    field("checks", self.checks);
    field("wait_seconds", self.wait_seconds);
  }
};

struct CancelArguments {
  std::string operation_id;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id, required);
  }
};

struct FollowArguments {
  std::string operation_id;
  std::optional<std::uint64_t> wait_seconds;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id, required);
    field("wait_seconds", self.wait_seconds);
  }
};

struct NoArguments {
  static void describe(auto&, auto&) {}
};

struct ListedOperation {
  std::string operation_id;
  OperationState state = OperationState::denied;
  Verdict verdict = Verdict::unverified;
  std::string command;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("state", self.state);
    field("verdict", self.verdict);
    field("command", self.command);
  }
};

struct LatestOperations {
  std::vector<ListedOperation> operations;

  static void describe(auto& self, auto& field) { field("operations", self.operations); }
};

ToolResult run_command(Request& request, const json::value& given) {
  auto arguments = arguments_of<CommandArguments>(given);
  const Clock::time_point deadline = deadline_after(arguments.wait_seconds);
  const std::shared_ptr<LiveOperation> operation = propose_inside(
      request, {.action = ExecAction{.argv = {"sh", "-c", std::move(arguments.command)},
                                     .input = std::move(arguments.input),
                                     .cwd = std::move(arguments.cwd)},
                .timeout = timeout_within(request.ceiling(), arguments.timeout_seconds),
                .artifacts = std::move(arguments.artifacts)});
  await(request, *operation, deadline, OnAbandon::cancel);
  return outcome_of(request, *operation);
}

ToolResult verify_changes(Request& request, const json::value& given) {
  const auto arguments = arguments_of<VerifyArguments>(given);
  const Clock::time_point deadline = deadline_after(arguments.wait_seconds);
  const McpCeiling& ceiling = request.ceiling();
  Proposal proposal{.action = VerifyAction{},
                    .timeout = ceiling.timeout,
                    .checks = ceiling.checks,
                    .artifacts = ceiling.artifacts};
  for (const std::string& command : arguments.checks) {
    proposal.checks.emplace_back(CommandCheck{.command = command});
  }
  proposal.environment = {.reference = await_environment(request)};
  proposal.validate();
  for (const std::string& command : arguments.checks) {
    require_allowed_as_action(
        request,
        {.action = ExecAction{.argv = {"sh", "-c", command}}, .environment = proposal.environment},
        command);
  }
  const std::shared_ptr<LiveOperation> operation = propose_inside(request, std::move(proposal));
  await(request, *operation, deadline, OnAbandon::cancel);
  return outcome_of(request, *operation);
}

ToolResult follow_operation(Request& request, const json::value& given) {
  const auto arguments = arguments_of<FollowArguments>(given);
  const Clock::time_point deadline = deadline_after(arguments.wait_seconds);
  require_own(request, arguments.operation_id);
  const std::shared_ptr<LiveOperation> operation =
      request.backend().harness.follow(request.agent(), arguments.operation_id);
  await(request, *operation, deadline, OnAbandon::go_on, OnApproval::wait);
  return outcome_of(request, *operation);
}

ToolResult cancel_operation(Request& request, const json::value& given) {
  const std::string id = arguments_of<CancelArguments>(given).operation_id;
  require_own(request, id);
  Harness& harness = request.backend().harness;
  harness.cancel(request.agent(), id);
  ToolResult result = outcome_of(request, *harness.follow(request.agent(), id));
  result.is_error = result.is_error && text_at(result.structured, "state") != "cancelled";
  return result;
}

ToolResult list_operations(Request& request, const json::value& given) {
  arguments_of<NoArguments>(given);
  const OperationFilter filter{.labels = {{mcp_label, request.ceiling().terms.name}},
                               .limit = operations_listed};
  LatestOperations latest;
  std::string text;
  for (const OperationSummary& one :
       request.backend().records.operations(request.agent(), filter)) {
    const std::string command = abbreviate(printable(one.command), longest_command_shown);
    latest.operations.push_back({one.operation_id, one.state, one.verdict, command});
    text.append(one.operation_id + " ").append(name_of(one.state)).append(": " + command + "\n");
  }
  text += text.empty() ? "There are none yet."
                       : "`completed` means only that it ran; follow_operation gives its outcome.";
  return {text, to_json(latest)};
}

std::string describe_checks(const McpCeiling& ceiling) {
  std::vector<std::string> parts;
  for (const Check& check : ceiling.checks) {
    if (const auto* command = std::get_if<CommandCheck>(&check)) {
      parts.push_back(in_backticks(command->command, 200) + " passes");
    } else if (const auto* page = std::get_if<PageCheck>(&check)) {
      parts.push_back("the page has " + to_json_text(page->page, Emit::set_only));
    } else if (const auto* changes = std::get_if<ChangesCheck>(&check)) {
      if (!changes->only.empty()) {
        parts.push_back("only " + join(changes->only, ", ") + " changed");
      }
      if (!changes->protect.empty()) {
        parts.push_back(join(changes->protect, ", ") + " unchanged");
      }
    } else {
      parts.push_back("one of the type " + std::string(type_of(check)));
    }
  }
  return parts.empty()
             ? " The user has declared no checks, so give your own."
             : " The user's checks always run: " + abbreviate(join(parts, "; "), 800) + ".";
}

}  // namespace

std::string describe_network(const Assignment& assignment, std::string_view about_secrets) {
  const Grants& grants = assignment.ceiling.spec.grants;
  if (!assignment.has_flags) {
    return "";
  }
  if (grants.network.level() == NetworkLevel::none) {
    return " There is no network.";
  }
  const std::string hosts = grants.network.level() == NetworkLevel::open
                                ? "public hosts"
                                : "only " + abbreviate(join(grants.network.allow, "; "), 500);
  return " The network reaches " + hosts + "." +
         (grants.secrets.empty() ? ""
                                 : " " + std::string(about_secrets) + ": " +
                                       abbreviate(join(grants.secrets, ", "), 300) + ".");
}

std::vector<Tool> command_tools(const Assignment& assignment) {
  static const json::value outcome =
      outline_of(openapi::shape_of<Outcome>,
                 names("operation_id", "state", "verdict", "summary", "approval_id", "result",
                       "checks", "changes", "artifacts", "blocked", "output_so_far", "next_step"));
  static const json::value latest = outline_of(openapi::shape_of<LatestOperations>);
  const std::string id = R"("operation_id": {"type": "string"})";
  const std::string wait = R"("wait_seconds": {"type": "integer", "minimum": 0, "maximum": 600,
      "description": "How long to wait before answering with state running. Default 25."})";
  const bool has_network = !assignment.has_flags || assignment.ceiling.spec.grants.has_network();
  return {
      {"run_command",
       "Run a command",
       "Run a command with `sh -c` in your sandbox, which holds a private copy of the project. "
       "Files and background processes last between calls; `cd` and variables do not. A long "
       "command answers with state `running` and goes on: use follow_operation. Long output is cut "
       "to its start, error lines and end, and read_artifact has the rest." +
           describe_network(assignment, "These variables stand for credentials in requests"),
       input_schema(R"({"command": {"type": "string"},
           "cwd": {"type": "string", "description": "Default: the project's folder."},
           "stdin": {"type": "string"},
           "timeout_seconds": {"type": "integer", "minimum": 1,
               "description": "End it after this long. Default: the most that the user allows."},
           "artifacts": {"type": "array", "items": {"type": "string"},
               "description": "Globs of files to keep as artifacts."},)" +
                        wait + "}",
                    names("command")),
       outcome,
       {.is_destructive = true, .reaches_outside = has_network},
       run_command},
      {"follow_operation",
       "Follow an operation",
       "Wait for an operation that is running or awaiting approval, and get its outcome or its "
       "latest output. Safe to repeat.",
       input_schema("{" + id + "," + wait + "}", names("operation_id")),
       outcome,
       {.is_read_only = true},
       follow_operation},
      {"cancel_operation",
       "Cancel an operation",
       "Stop an operation, or withdraw one that awaits approval. Answers once its processes are "
       "gone. The files that it wrote stay.",
       input_schema("{" + id + "}", names("operation_id")),
       outcome,
       {.is_destructive = true, .is_idempotent = true},
       cancel_operation},
      {"list_operations",
       "List operations",
       "Your latest 20 operations, newest first. After a lost reply or a restart, look here before "
       "you repeat anything.",
       input_schema("{}"),
       latest,
       {.is_read_only = true},
       list_operations},
      {"verify",
       "Verify the changes",
       "Save all your changes as a patch, and judge it in a fresh sandbox that holds the original "
       "project plus that patch, without ignored files. Call it before you report success: only "
       "the verdict `verified` shows that the work is done." +
           describe_checks(assignment.ceiling),
       input_schema(R"({"checks": {"type": "array", "items": {"type": "string"},
           "description": "More shell commands that must exit 0. They have no network."},)" +
                    wait + "}"),
       outcome,
       {.is_idempotent = true},
       verify_changes},
  };
}

}  // namespace provost::mcp
