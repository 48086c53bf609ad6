#include "cli/apply_command.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace provost::cli {
namespace {

using testing::HasSubstr;

Operation with_patch() {
  Operation operation{.operation_id = "fix", .state = OperationState::completed};
  operation.result.emplace().ending.exit_code = 1;
  operation.changes = {{"a.c"}};
  operation.artifacts = {{.kind = ArtifactKind::patch}};
  return operation;
}

std::string refusal(const Operation& operation, bool force) {
  try {
    require_applicable(operation, force);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(ApplyCommand, ABadVerdictOrAnAbnormalEndNeedsForce) {
  EXPECT_EQ(refusal(with_patch(), false), "");
  std::vector<Operation> doubtful(6, with_patch());
  doubtful[0].verdict = Verdict::failed;
  doubtful[1].verdict = Verdict::inconclusive;
  doubtful[2].state = OperationState::cancelled;
  doubtful[3].state = OperationState::unknown;
  doubtful[4].result = ExecutionResult{{.signal = 9, .reason = EndReason::timeout}};
  doubtful[5].result = ExecutionResult{{.signal = 9, .reason = EndReason::memory_limit}};
  for (const Operation& operation : doubtful) {
    EXPECT_THAT(refusal(operation, false), HasSubstr("--force"));
    EXPECT_EQ(refusal(operation, true), "");
  }
}

TEST(ApplyCommand, ForceOverridesNeitherAConflictNorARunningOperation) {
  Operation operation = with_patch();
  operation.changes.push_back({.path = "saved.c", .conflict = true});
  EXPECT_THAT(refusal(operation, true), HasSubstr("saved.c\nRun the command again"));
  operation = with_patch();
  operation.state = OperationState::running;
  EXPECT_THAT(refusal(operation, true), HasSubstr("has not ended"));
}

TEST(ApplyCommand, AMissingPatchMeansNoChangesOnlyIfThatIsKnown) {
  const Operation unchanged{.operation_id = "fix", .state = OperationState::completed};
  EXPECT_EQ(refusal(unchanged, false), "");
  std::vector<Operation> unknown(4, unchanged);
  unknown[0].state = OperationState::denied;
  unknown[1].state = OperationState::unknown;
  unknown[2].proposal.environment.write = true;
  unknown[3].trace = {{.stage = Stage::artifacts, .failure = "the disk is full"}};
  for (const Operation& operation : unknown) {
    EXPECT_THAT(refusal(operation, true), HasSubstr("fix was not applied"));
  }
}

}  // namespace
}  // namespace provost::cli
