#include "control/ledger/kept_proposals.h"

#include <gmock/gmock.h>

#include "store/schema.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

Operation admit_with_file(const ScratchControl& control, const std::string& id,
                          const std::string& content) {
  Operation stored = authorized_operation(id);
  Proposal sent = stored.proposal;
  sent.checks = {CommandCheck{.command = "sh t", .files = {{"t", content}}}};
  stored.request_hash = request_hash(sent);
  stored.proposal.checks = {CommandCheck{.command = "sh t", .files = {{"t", sha256(content)}}}};
  control.write([&](Transaction& transaction) {
    keep_proposal(transaction, control->secrets, stored, sent);
  });
  return stored;
}

std::optional<std::int64_t> rows_of(Database& database, const std::string& table) {
  return database.read().find_integer("SELECT COUNT(*) FROM " + table);
}

TEST(KeptProposals, ASharedFileIsKeptOnceAndUntilItsLastUseIsForgotten) {
  const ScratchControl control;
  const Operation first = admit_with_file(control, "op-1", "\xff test");
  const Operation second = admit_with_file(control, "op-2", "\xff test");
  EXPECT_EQ(rows_of(control->database, "kept_files"), 1);
  EXPECT_EQ(rows_of(control->database, "kept_proposals"), 0);

  control.write([](Transaction& transaction) { forget_proposal(transaction, "default", "op-1"); });
  const Proposal recalled = recall_proposal(control->database, control->secrets, second).value();
  EXPECT_EQ(std::get<CommandCheck>(recalled.checks.at(0)).files.at(0).content, "\xff test");

  control.write([](Transaction& transaction) { forget_proposal(transaction, "default", "op-2"); });
  EXPECT_EQ(rows_of(control->database, "kept_files"), 0);
  EXPECT_FALSE(recall_proposal(control->database, control->secrets, first));
}

TEST(KeptProposals, AMaskedProposalThatWasNotKeptIsNotRecalled) {
  const ScratchControl control;
  Operation stored = authorized_operation("op-1");
  stored.request_hash = request_hash(stored.proposal);
  EXPECT_TRUE(recall_proposal(control->database, control->secrets, stored));
  stored.proposal.action = ExecAction{.argv = {"make", "[secret:TOKEN]"}};
  EXPECT_FALSE(recall_proposal(control->database, control->secrets, stored));
}

TEST(Schema, ADatabaseOfTheSecondVersionKeepsItsRows) {
  const ScratchFolder folder;
  {
    Database database(folder / "db", schema_migrations().first(2));
    Transaction transaction = database.begin();
    transaction.execute_script(
        "INSERT INTO operations VALUES ('t', 'op', 'run', 's', 'h', 'n', 'completed', 1, '', '', "
        "'');"
        "INSERT INTO environments VALUES ('t', 'a', 'w', 's', 'ready', 1, '{}'), "
        "('t', 'b', 'w', 's', 'ready', 1, '{}')");
    transaction.commit();
  }
  Database database(folder / "db", schema_migrations());
  EXPECT_EQ(rows_of(database, "operations WHERE environment_id IS NULL"), 1);
  EXPECT_EQ(rows_of(database, "environments WHERE name IS NULL"), 2);
  EXPECT_EQ(rows_of(database, "kept_proposals"), 0);
}

}  // namespace
}  // namespace provost
