#include "cli/account.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace provost::cli {
namespace {

constexpr std::size_t most_listed = 12;

std::string padded(std::string_view word, std::size_t width) {
  return std::string(word).append(width - std::min(width - 1, word.size()), ' ');
}

bool ended_by_itself(const Observation& observation) {
  const EndReason reason = observation.result.value_or(ExecutionResult{}).ending.reason;
  return observation.state == OperationState::completed &&
         (reason == EndReason::exited || reason == EndReason::signaled);
}

std::string outcome_lines(const Observation& observation) {
  std::string lines;
  if (!ended_by_itself(observation)) {
    lines += printable(observation.summary) + "\n";
  }
  if (observation.state == OperationState::completed &&
      observation.verdict != Verdict::unverified) {
    lines.append("verdict: ").append(name_of(observation.verdict)).append("\n");
    lines += format_checks(observation.checks);
  }
  return lines;
}

std::string change_lines(const Observation& observation) {
  const std::uint64_t total = observation.changes.size() + observation.omitted_changes;
  if (total == 0) {
    return "";
  }
  std::vector<Change> listed = observation.changes;
  listed.resize(std::min(listed.size(), most_listed));
  std::string lines =
      count_of(total, "file") + " changed in the sandbox\n" + format_changes(listed);
  if (total > listed.size()) {
    lines += "  and " + std::to_string(total - listed.size()) + " more\n";
  }
  return lines;
}

std::string artifact_lines(const Observation& observation) {
  std::string lines;
  std::uint64_t listed = 0;
  std::uint64_t unlisted = observation.omitted_artifacts;
  for (const ArtifactRef& artifact : observation.artifacts) {
    const bool is_of_screen =
        artifact.kind >= ArtifactKind::screenshot && artifact.kind <= ArtifactKind::recording;
    if (artifact.kind != ArtifactKind::file && artifact.kind != ArtifactKind::bundle &&
        !is_of_screen) {
      continue;
    }
    if (listed == most_listed) {
      ++unlisted;
      continue;
    }
    ++listed;
    lines += printable("kept " + artifact.path + " (" + format_size(artifact.size) +
                       "): provost artifact get " + artifact.artifact_id +
                       (is_of_screen ? " -o FILE" : "")) +
             "\n";
    if (artifact.kind == ArtifactKind::bundle) {
      lines.append("  ").append(unchecked_commits_note).append("\n");
    }
  }
  if (unlisted > 0) {
    lines += "and " + count_of(unlisted, "more artifact") + ": provost artifact list " +
             printable(observation.operation_id) + "\n";
  }
  return lines;
}

std::string warning_lines(const Observation& observation) {
  std::string lines;
  for (std::size_t listed = 0; const BlockedConnection& blocked : observation.blocked) {
    if (++listed > most_listed) {
      lines += "and more: provost policy suggest " + printable(observation.operation_id) + "\n";
      break;
    }
    lines +=
        printable("blocked " + (blocked.method ? *blocked.method + " " : "") + blocked.host + ":" +
                  std::to_string(blocked.port) + blocked.path.value_or("") + ": " + blocked.reason +
                  (blocked.hint.empty() ? "" : "; to allow it: " + blocked.hint)) +
        "\n";
  }
  for (const std::string& warning : observation.warnings) {
    if (std::ranges::count(observation.host_warnings, warning) == 0) {
      lines += "warning: " + printable(warning) + "\n";
    }
  }
  return lines;
}

std::string held_lines(const Observation& observation) {
  std::string lines;
  for (const HeldRequest& held : observation.screen.held) {
    lines += printable("held " + (held.capability.empty() ? "a request" : held.capability) +
                       " for " + held.target + ": " + held.operation_id + " is " + held.state) +
             "\n";
    if (held.approval_id && held.state == name_of(OperationState::awaiting_approval)) {
      lines += "to see it:      provost approval show " + printable(*held.approval_id) +
               "\nto wait for it: provost op wait " + printable(held.operation_id) + "\n";
    }
  }
  return lines;
}

std::string next_step_lines(const Observation& observation) {
  const std::string id = printable(observation.operation_id);
  const bool went_wrong = observation.verdict == Verdict::failed ||
                          observation.verdict == Verdict::inconclusive ||
                          observation.state == OperationState::unknown ||
                          observation.state == OperationState::needs_human;
  std::string lines;
  if (observation.state == OperationState::awaiting_approval) {
    lines += "to see it:      provost approval show " +
             printable(observation.approval_id.value_or("")) +
             "\nto wait for it: provost op wait " + id + "\n";
  }
  if (went_wrong) {
    lines += "to see why:     provost op explain " + id + "\n";
  }
  if (!observation.changes.empty() || observation.omitted_changes > 0) {
    lines += "to review them: provost diff " + id + "\n";
    if (!went_wrong && ended_by_itself(observation)) {
      lines += "to take them:   provost apply " + id + "\n";
    }
  }
  return lines;
}

}  // namespace

std::string account_of(const Observation& observation) {
  std::string account;
  for (const auto part :
       {outcome_lines, change_lines, artifact_lines, warning_lines, held_lines, next_step_lines}) {
    for (const std::string& line : split(part(observation), '\n')) {
      // Later lines stand under the first, which follows "provost: ".
      account += (account.empty() ? "" : "\n         ") + line;
    }
  }
  return account;
}

std::string format_checks(const std::vector<CheckResult>& checks) {
  std::string lines;
  for (const CheckResult& check : checks) {
    lines += "  " + padded(name_of(check.status), 9) + printable(check.name);
    if (check.tests) {
      lines += " (" + count_of(check.tests->total, "test") + ", " +
               std::to_string(check.tests->failed) + " failed)";
    }
    if (check.status != CheckStatus::passed && !check.detail.empty()) {
      std::string_view separator = ": ";
      for (const std::string& line : split(check.detail, '\n')) {
        lines.append(std::exchange(separator, "\n           ")).append(printable(line));
      }
    }
    lines += "\n";
  }
  return lines;
}

std::string format_changes(const std::vector<Change>& changes) {
  std::string lines;
  for (const Change& change : changes) {
    lines += "  " + padded(name_of(change.change), 9) + printable(change.path) +
             (change.conflict ? " (also changed outside meanwhile)\n" : "\n");
  }
  return lines;
}

}  // namespace provost::cli
