#include "api/mcp/step_result.h"

#include "api/mcp/slice.h"
#include "api/mcp/untrusted_text.h"
#include "base/text.h"
#include "harness/records.h"

namespace provost::mcp {
namespace {

void add_line(std::string& text, std::string_view line) {
  text.append(line).append(line.empty() || line.ends_with('\n') ? "" : "\n");
}

// A snapshot has the budget that the model chose, which can be more than an observation holds.
std::string whole_output(const LiveOperation& operation, const OutputExcerpt& output) {
  if (output.omitted_bytes == 0 || output.bytes > 2 * longest_step_output) {
    return output.text;
  }
  return operation.read_output(Stream::standard_output, 0, output.bytes);
}

std::string said_by_page(const LiveOperation& operation, const Observation& observation) {
  std::string text;
  if (observation.result) {
    add_line(text, whole_output(operation, observation.result->standard_output));
    add_line(text, observation.result->standard_error.text);
  }
  if (observation.state != OperationState::completed || observation.applied.has_value() ||
      text.empty()) {
    add_line(text, observation.summary);
  }
  for (const CheckResult& check : observation.checks) {
    text.append("check ").append(name_of(check.status)).append(": " + check.name + "\n");
    add_line(text, check.status == CheckStatus::passed ? "" : check.detail);
  }
  for (const ArtifactRef& artifact : observation.artifacts) {
    if (artifact.kind == ArtifactKind::screenshot || artifact.kind == ArtifactKind::download ||
        artifact.kind == ArtifactKind::recording) {
      add_line(text, "artifact " + artifact.artifact_id + ": " + printable(artifact.path) + ", " +
                         count_of(artifact.size, "byte"));
    }
  }
  for (const HeldRequest& held : observation.screen.held) {
    add_line(text, printable("held: " + held.capability + " " + held.target + ", operation " +
                             held.operation_id + ": " + held.state));
  }
  for (const BlockedConnection& blocked : observation.blocked) {
    add_line(text, "blocked: " + printable(blocked.host) + ":" + std::to_string(blocked.port));
  }
  for (const std::string& warning : own_warnings(observation)) {
    add_line(text, "warning: " + warning);
  }
  return text;
}

std::string standing_of(const Observation& observation) {
  std::string text =
      "operation " + observation.operation_id + ": " + std::string(name_of(observation.state));
  if (observation.state != OperationState::completed) {
    return text;
  }
  if (observation.applied.has_value()) {
    text += *observation.applied ? ", applied" : ", not applied";
  } else if (observation.result && !observation.result->ending.succeeded()) {
    text += ", but not done";
  }
  return text.append(", ").append(name_of(observation.verdict));
}

// Returns what to say if there is one that cannot be shown.
std::string attach_screenshot(const Request& request, const Observation& observation,
                              ToolResult& result) {
  for (const ArtifactRef& artifact : observation.artifacts) {
    if (artifact.kind != ArtifactKind::screenshot) {
      continue;
    }
    if (artifact.size > largest_image || needs_release(artifact.scan_status)) {
      return "\nThe screenshot is withheld, or over " + format_size(largest_image) +
             "; take one of a smaller part.";
    }
    const OpenArtifact opened =
        request.backend().records.open_artifact(request.agent(), artifact.artifact_id);
    std::string bytes = read_at(opened.content.get(), 0, artifact.size);
    if (const std::optional<std::string> type = image_type_of(bytes)) {
      result.image = std::move(bytes);
      result.image_type = *type;
      break;
    }
  }
  return "";
}

}  // namespace

ToolResult step_result(const Request& request, const LiveOperation& operation,
                       const Outcome& outcome) {
  const Observation& observation = outcome.observation;
  ToolResult result{
      .text = standing_of(observation) + "\n" + fence(said_by_page(operation, observation)),
      .is_error = is_failure(observation)};
  result.text += attach_screenshot(request, observation, result);
  if (outcome.next_step) {
    result.text += "\nnext: " + *outcome.next_step;
  }
  return result;
}

ToolResult structured_step_result(const Request& request, const LiveOperation& operation,
                                  const Outcome& outcome) {
  const Observation& observation = outcome.observation;
  ToolResult result = step_result(request, operation, outcome);
  result.structured = json::object{{"operation_id", observation.operation_id},
                                   {"state", to_json(observation.state)},
                                   {"verdict", to_json(observation.verdict)},
                                   {"summary", to_json(result.text)},
                                   {"approval_id", to_json(observation.approval_id)},
                                   {"next_step", to_json(outcome.next_step)},
                                   {"applied", to_json(observation.applied)},
                                   {"resource_id", to_json(observation.resource_id)}};
  return result;
}

}  // namespace provost::mcp
