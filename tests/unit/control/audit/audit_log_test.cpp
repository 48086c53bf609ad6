#include <gmock/gmock.h>

#include "support/scratch_control.h"

namespace provost {
namespace {

using testing::HasSubstr;

class LiveAudit : public testing::Test {
 protected:
  ScratchControl control_;

  AuditHead append(const std::string& note, const std::string& tenant = "default") {
    AuditHead head;
    control_.write([&](Transaction& transaction) {
      head = control_->audit.append(transaction, tenant, "note.taken", {{"note", note}});
    });
    return head;
  }

  void tamper(const std::string& sql) {
    control_.write([&](Transaction& transaction) { transaction.execute_script(sql); });
  }

  std::string problem() { return control_->anchors.verify("default").problem.value_or("none"); }
};

TEST_F(LiveAudit, ExportsEachTenantsOwnChainForThePublishedKeys) {
  append("ours \xff\n\"");
  append("theirs", "shop");
  for (int block = 0; block < 5; ++block) {
    append(std::string(100'000, 'x'));
  }
  control_.restart();
  const AuditHead head = append("after a restart");

  const std::string text = control_.audit_export();
  AuditVerifier verifier(parse_public_keys(read_file(control_.home().public_keys_file()), "keys"));
  verifier.feed(text);
  const AuditReport report = verifier.finish();
  EXPECT_EQ(report.problem, std::nullopt);
  EXPECT_EQ(report.records, 7);
  EXPECT_EQ(report.head, head);
  EXPECT_THAT(text, testing::Not(HasSubstr("theirs")));
  EXPECT_EQ(control_->anchors.verify("shop").records, 1);
  EXPECT_TRUE(control_->anchors.verify("silent").intact);
}

TEST_F(LiveAudit, ARolledBackRecordLeavesNoGap) {
  append("first");
  {
    Transaction transaction = control_->database.begin();
    control_->audit.append(transaction, "default", "never.happened", {});
  }
  EXPECT_EQ(append("second").sequence, 2);
  EXPECT_EQ(problem(), "none");
}

TEST_F(LiveAudit, EqualPayloadsHaveDifferentHashes) {
  append("guessable");
  append("guessable");
  EXPECT_EQ(control_->database.read().find_integer(
                "SELECT COUNT(DISTINCT payload_hash) FROM audit_records"),
            2);
}

class TamperedAudit : public LiveAudit, public testing::WithParamInterface<const char*> {};

TEST_P(TamperedAudit, IsDetectedAndStaysSoAsTheLogGrows) {
  for (const char* note : {"one", "two", "three"}) {
    append(note);
  }
  ASSERT_EQ(problem(), "none");
  tamper(GetParam());
  EXPECT_NE(problem(), "none");
  append("four");
  EXPECT_NE(problem(), "none");
}

INSTANTIATE_TEST_SUITE_P(
    Edits, TamperedAudit,
    testing::Values("UPDATE audit_records SET payload = '{}' WHERE sequence = 2",
                    "UPDATE audit_records SET payload = NULL WHERE sequence = 2",
                    "UPDATE audit_records SET event = 'other' WHERE sequence = 1",
                    "UPDATE audit_records SET sequence = 9 WHERE sequence = 1",
                    "DELETE FROM audit_records WHERE sequence = 2",
                    "DELETE FROM audit_records WHERE sequence = 3", "DELETE FROM audit_records",
                    "DELETE FROM audit_heads",
                    "DELETE FROM audit_records WHERE sequence = 3; UPDATE audit_heads SET "
                    "sequence = 2, hash = (SELECT hash FROM audit_records WHERE sequence = 2)"));

TEST_F(LiveAudit, TheAnchorExposesAnOlderCopyOfTheDatabase) {
  append("one");
  control_.stop();
  const std::string older_copy = read_file(control_.home().database());
  control_.start();
  append("the one to hide");
  control_.stop();

  write_file(control_.home().database(), older_copy);
  control_.start();
  EXPECT_TRUE(control_->audit.verify("default", std::nullopt).intact);
  EXPECT_THAT(problem(), HasSubstr("its tail was cut"));

  append("in its place");
  append("and beyond");
  control_.restart();
  EXPECT_THAT(problem(), HasSubstr("the log was rewritten"));
}

TEST_F(LiveAudit, AnchorsFollowTheLogInTheBackground) {
  const std::string path = control_.home().state_folder + "/other-anchors";
  const AuditAnchors anchors(control_->database, control_->audit, path, Duration(1));
  for (const char* note : {"one", "two"}) {
    const std::string line = append(note).to_line() + "\n";
    for (const Time deadline = now() + std::chrono::minutes(1);
         read_file_if_present(path) != line && now() < deadline;) {
      std::this_thread::sleep_for(Duration(1));
    }
    EXPECT_EQ(read_file_if_present(path), line);
  }
}

TEST_F(LiveAudit, ADamagedAnchorFileIsReportedAndKept) {
  append("one");
  write_file(control_.home().audit_heads_file(), "nonsense\n");
  control_.restart();
  EXPECT_THAT(problem(), HasSubstr("audit-heads.jsonl is not valid JSON"));
}

}  // namespace
}  // namespace provost
