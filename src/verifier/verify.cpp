#include "verifier/verify.h"

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/page_judging.h"
#include "verifier/content_scan.h"
#include "verifier/judgement.h"
#include "verifier/test_setup.h"
#include "verifier/wording.h"

namespace provost {
namespace {

constexpr std::size_t longest_fault = 600;

std::string title_of(const ExitCodeCheck& check) {
  return "exit code " + std::to_string(check.equals);
}

std::string title_of(const OutputCheck& check) {
  return std::string(name_of(check.stream));
}

std::string title_of(const FileCheck& check) {
  return (check.exists.value_or(true) ? "file " : "no file ") + brief(check.path);
}

std::string title_of(const ChangesCheck& check) {
  std::vector<std::string> parts;
  if (!check.only.empty()) {
    parts.push_back("only " + list_some(check.only));
  }
  if (!check.protect.empty()) {
    parts.push_back("protect " + list_some(check.protect));
  }
  if (check.empty) {
    parts.emplace_back(*check.empty ? "no change" : "some change");
  }
  return brief(join(parts, "; "));
}

std::string title_of(const CommandCheck& check) {
  return brief(check.command);
}

std::string title_of(const HttpCheck& check) {
  return brief("GET " + check.url);
}

std::string title_of(const SqlCheck& check) {
  return check.statement.empty() ? "the rows" : brief(check.statement);
}

std::string title_of(const MetricCheck& check) {
  return brief(check.query);
}

std::string title_of(const PageCheck& check) {
  return brief(describe_conditions(check.page));
}

bool runs_command(const Operation& operation) {
  return !std::holds_alternative<VerifyAction>(operation.proposal.action);
}

Judgement judge_check(const DeclaredCheck& declared, std::size_t check_number,
                      const Operation& operation, const WorkspaceFindings& workspace,
                      World& world) {
  Judgement judgement;
  judgement.result.type = type_of(declared.check);
  judgement.result.declared_by = declared.declared_by;
  const auto judge_chosen = [&](const auto& check) {
    judgement.result.name = title_of(check);
    if (!operation.result && runs_command(operation)) {
      throw Error("how the action ended is not known");
    }
    if (site_of(declared.check) == nullptr && operation.result &&
        operation.result->ending.reason == EndReason::cancelled) {
      throw Error("the action was cancelled before its end");
    }
    const ExecutionResult none;
    const Case action{operation, operation.result ? *operation.result : none, workspace, world};
    if constexpr (requires { judge(check, check_number, action, judgement); }) {
      judge(check, check_number, action, judgement);
    } else {
      judge(check, action, judgement);
    }
  };
  try {
    std::visit(judge_chosen, declared.check);
  } catch (const std::exception& fault) {
    judgement.conclude(CheckStatus::inconclusive, brief(fault.what(), longest_fault));
  }
  return judgement;
}

void stamp(Evidence& evidence, std::string type, const Operation& operation) {
  evidence.evidence_id = new_id("evd");
  evidence.run_id = operation.run_id;
  evidence.operation_id = operation.operation_id;
  if (evidence.environment_id.empty()) {
    evidence.environment_id = operation.environment_id.value_or("");
  }
  evidence.type = std::move(type);
  // The reading does come after the action, even if the clock has been set back since.
  evidence.observed_at =
      std::max(now(), operation.ended_at.value_or(Time()) + std::chrono::microseconds(1));
}

template <class Kind>
bool is_of_kind(const DeclaredCheck& declared) {
  return std::holds_alternative<Kind>(declared.check);
}

std::vector<Judgement> judge_all(const Operation& operation, const WorkspaceFindings& workspace,
                                 const std::vector<DeclaredCheck>& checks, World& world) {
  const DeclaredCheck exits_zero{ExitCodeCheck{}, "default"};
  const bool needs_default =
      runs_command(operation) && std::ranges::none_of(checks, is_of_kind<ExitCodeCheck>);
  std::vector<Judgement> judgements(checks.size() + (needs_default ? 1 : 0));
  for (const bool needs_site : {false, true}) {
    for (std::size_t index = 0; index < judgements.size(); ++index) {
      const DeclaredCheck& declared = index < checks.size() ? checks[index] : exits_zero;
      if ((site_of(declared.check) != nullptr) != needs_site) {
        continue;
      }
      Judgement& judgement = judgements[index];
      judgement = judge_check(declared, index + 1, operation, workspace, world);
      if (judgement.evidence) {
        stamp(*judgement.evidence, judgement.result.type, operation);
        judgement.result.evidence_id = judgement.evidence->evidence_id;
      }
    }
  }
  return judgements;
}

Verdict verdict_from(const std::vector<CheckResult>& results) {
  const auto count = [&](CheckStatus status) {
    return static_cast<std::size_t>(std::ranges::count(results, status, &CheckResult::status));
  };
  if (count(CheckStatus::failed) > 0) {
    return Verdict::failed;
  }
  return count(CheckStatus::passed) == results.size() ? Verdict::verified : Verdict::inconclusive;
}

template <class Item>
void move_to_end(std::vector<Item>& items, std::vector<Item>& target) {
  std::ranges::move(items, std::back_inserter(target));
}

}  // namespace

Evidence execution_evidence(const Operation& operation) {
  Evidence evidence =
      evidence_of_command(operation.result.value_or(ExecutionResult()), operation.artifacts);
  stamp(evidence, "execution", operation);
  return evidence;
}

Verification verify(const Operation& operation, const WorkspaceFindings& workspace,
                    const std::vector<DeclaredCheck>& checks, World& world) {
  Verification verification;
  if (operation.result) {
    verification.evidence.push_back(execution_evidence(operation));
  }
  if (checks.empty()) {
    return verification;
  }
  if (auto warning = warn_of_test_setup(operation, workspace.test_setup_changes, checks)) {
    verification.warnings.push_back(std::move(*warning));
  }
  std::vector<Judgement> judgements = judge_all(operation, workspace, checks, world);
  std::optional<CheckResult> doubt = doubt_effect(operation, checks, judgements);
  for (Judgement& judgement : judgements) {
    verification.checks.push_back(std::move(judgement.result));
    if (judgement.evidence) {
      verification.evidence.push_back(std::move(*judgement.evidence));
    }
    move_to_end(judgement.artifacts, verification.artifacts);
    move_to_end(judgement.warnings, verification.warnings);
  }
  if (doubt && verdict_from(verification.checks) == Verdict::verified) {
    verification.checks.push_back(std::move(*doubt));
  }
  verification.verdict = verdict_from(verification.checks);
  return verification;
}

void validate_check_pattern(const Check& check) {
  std::visit(
      [](const auto& chosen) {
        if constexpr (requires { chosen.content; }) {
          if (chosen.content.matches) {
            validate_line_pattern(*chosen.content.matches);
          }
        }
      },
      check);
}

}  // namespace provost
