#include "control/ledger/expiry.h"

#include <gmock/gmock.h>

#include "control/audit/erasure.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Expiry, LeavesTheOutcomeForAResend) {
  const ScratchControl control;
  const Operation sent = authorized_operation("op-1");
  Operation operation = sent;
  control.admit(operation);
  control.advance(operation, OperationState::running);
  operation.result = {.ending = {.exit_code = 0}, .standard_output = {"private", 7}};
  operation.artifacts = {{.artifact_id = "art-1", .content_hash = sha256("private")}};
  operation.evidence = {{.evidence_id = "evd-1"}};
  operation.verdict = Verdict::verified;
  control.advance(operation, OperationState::completed);

  control.write([&](Transaction& transaction) {
    EXPECT_FALSE(expire_operation(transaction, sent, now()));
    EXPECT_TRUE(expire_operation(transaction, operation, now()));
  });
  const Admission again = control.admit(sent);
  ASSERT_EQ(again.outcome, Admission::Outcome::repeated);
  EXPECT_TRUE(again.existing->expired_at);
  EXPECT_EQ(again.existing->verdict, Verdict::verified);
  EXPECT_EQ(again.existing->result->ending.exit_code, 0);
  EXPECT_EQ(again.existing->result->standard_output.text, "");
  EXPECT_EQ(control->ledger.find_artifact("default", "art-1")->content_hash, "");
  EXPECT_FALSE(control->ledger.find_evidence("default", "evd-1"));
}

TEST(Expiry, SparesWhatIsStillOpen) {
  EXPECT_TRUE(may_expire(OperationState::completed));
  EXPECT_FALSE(may_expire(OperationState::running));
  EXPECT_FALSE(may_expire(OperationState::unknown));
}

TEST(Expiry, ErasesAuditPayloadsOnlyOnTheRecord) {
  const ScratchControl control;
  control.write([&](Transaction& transaction) {
    for (const char* note : {"first", "second", "third"}) {
      control->audit.append(transaction, "default", "note.taken", {{"note", note}});
    }
  });
  const Time later = now() + std::chrono::hours(1);
  EXPECT_THAT(erasable_payloads(control->database, "default", 0, Time(), 9), testing::IsEmpty());
  control.write([&](Transaction& transaction) {
    erase_payloads(transaction, control->audit, "default", 1, 2);
  });
  EXPECT_THAT(erasable_payloads(control->database, "default", 0, later, 9),
              testing::ElementsAre(3));
  EXPECT_THAT(control.audit_export(), Not(HasSubstr("second")));
  const AuditReport report = control->anchors.verify("default");
  EXPECT_EQ(report.problem, std::nullopt);
  EXPECT_EQ(report.erased, 2);

  control.write([](Transaction& transaction) {
    transaction.execute("UPDATE audit_records SET salt = NULL, payload = NULL WHERE sequence = 3");
  });
  EXPECT_THAT(control->anchors.verify("default").problem.value_or(""),
              HasSubstr("record 3 was removed"));
}

}  // namespace
}  // namespace provost
