#include <gmock/gmock.h>

#include "base/text.h"
#include "contract/json.h"
#include "support/error_from.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

using enum OperationState;
using Outcome = Admission::Outcome;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Identity agent(const std::string& tenant = "default") {
  return {tenant, "ci", Role::agent};
}

std::vector<std::string> audited_events(const ScratchControl& control) {
  std::vector<std::string> events;
  for (const std::string& line : split(control.audit_export(), '\n')) {
    const json::value record = parse_json(line, "the export");
    if (const json::value* event = record.as_object().if_contains("event")) {
      events.emplace_back(event->as_string());
    }
  }
  return events;
}

TEST(Ledger, AdmitsAnIdOnceAndThenRepeatsItsOutcome) {
  ScratchControl control;
  Operation operation = authorized_operation("op-1");
  operation.proposal.action = ExecAction{.argv = {"printf", "\xff"}};
  const Operation sent = operation;
  EXPECT_EQ(control.admit(sent).outcome, Outcome::admitted);
  control.advance(operation, running);
  control.restart();

  const Admission again = control.admit(sent);
  EXPECT_EQ(again.outcome, Outcome::repeated);
  EXPECT_EQ(to_json_text(again.existing), to_json_text(operation));
  EXPECT_THAT(audited_events(control), ElementsAre("operation.authorized", "operation.running"));
}

TEST(Ledger, AnIdBelongsToOneProposalAndSubjectWithinItsTenant) {
  const ScratchControl control;
  control.admit(authorized_operation("op-1"));
  Operation changed = authorized_operation("op-1");
  changed.request_hash = sha256("another proposal");
  EXPECT_EQ(control.admit(changed).outcome, Outcome::conflict);
  const Admission stranger = control.admit(authorized_operation("op-1", agent()));
  EXPECT_EQ(stranger.outcome, Outcome::conflict);
  EXPECT_FALSE(stranger.existing);
  EXPECT_EQ(control.admit(authorized_operation("op-1", agent("shop"))).outcome, Outcome::admitted);
}

TEST(Ledger, ANonceAdmitsOneOperationEvenAfterARestart) {
  ScratchControl control;
  Operation operation = authorized_operation("op-1");
  control.admit(operation);
  control.restart();
  operation.operation_id = "op-2";
  EXPECT_EQ(control.admit(operation).outcome, Outcome::nonce_used);
  EXPECT_EQ(control->ledger.find_id_by_nonce("default", "nonce-default-op-1"), "op-1");

  operation.state = denied;
  operation.ticket_nonce.reset();
  EXPECT_EQ(control.admit(operation).outcome, Outcome::admitted);
  operation.operation_id = "op-3";
  EXPECT_EQ(control.admit(operation).outcome, Outcome::admitted);
}

TEST(Ledger, FiftyConcurrentSendsAdmitOne) {
  const ScratchControl control;
  std::atomic<int> admitted = 0;
  std::vector<std::jthread> senders(50);
  for (std::jthread& sender : senders) {
    sender = std::jthread([&] {
      admitted += control.admit(authorized_operation("op-1")).outcome == Outcome::admitted ? 1 : 0;
    });
  }
  senders.clear();
  EXPECT_EQ(admitted, 1);
}

TEST(Ledger, MakesExactlyTheListedTransitions) {
  const ScratchControl control;
  Operation operation = authorized_operation("op-1");
  control.admit(operation);
  std::map<std::string_view, std::string> made;
  for (const std::string_view from : names_of(OperationState{})) {
    for (const std::string_view to : names_of(OperationState{})) {
      Transaction transaction = control->database.begin(Durability::deferred);
      transaction.execute("UPDATE operations SET state = $1", {from});
      operation.state = enum_named<OperationState>(to).value_or(denied);
      const auto move = [&] {
        control->ledger.advance(transaction, enum_named<OperationState>(from).value_or(denied),
                                operation);
      };
      const bool refused = error_from(move, ErrorKind::conflict).ends_with("no such transition");
      if (!refused) {
        made[from].append(to).append(" ");
      }
      EXPECT_EQ(transaction.find_text("SELECT state FROM operations"), refused ? from : to);
    }
  }
  EXPECT_EQ(made,
            (std::map<std::string_view, std::string>{
                {"awaiting_approval", "denied authorized not_executed cancelled "},
                {"authorized", "running not_executed cancelled needs_human "},
                {"running", "completed not_executed cancelling cancelled unknown needs_human "},
                {"cancelling", "completed not_executed cancelled unknown needs_human "},
                {"unknown", "running completed not_executed cancelled needs_human "},
                {"needs_human", "completed not_executed cancelled "},
                {"completed", "compensated "}}));
}

TEST(Ledger, RefusesAMoveFromAStateThatHasPassed) {
  const ScratchControl control;
  Operation operation = authorized_operation("op-1");
  control.admit(operation);
  Operation stale = operation;
  control.advance(operation, cancelled);
  EXPECT_THAT(error_from([&] { control.advance(stale, running); }, ErrorKind::conflict),
              HasSubstr("it is cancelled"));

  Operation sudden = authorized_operation("op-2");
  sudden.state = completed;
  EXPECT_THAT(error_from([&] { control.admit(sudden); }, ErrorKind::conflict),
              HasSubstr("cannot begin as completed"));
}

TEST(Ledger, ALaterDaemonFindsWhatWasInFlightAndShutsTheEarlierOut) {
  const ScratchControl control;
  Operation flying = authorized_operation("flying", agent("shop"));
  Operation landed = authorized_operation("landed");
  control.admit(flying);
  control.admit(landed);
  control.advance(flying, running);
  control.advance(landed, not_executed);
  EXPECT_THAT(control->ledger.abandoned(), IsEmpty());

  const Lease later(control->database);
  Ledger successor(control->database, later, control->audit);
  EXPECT_THAT(successor.abandoned(),
              ElementsAre(testing::Field(&Operation::operation_id, "flying")));
  EXPECT_THAT(error_from([&] { control.advance(flying, completed); }, ErrorKind::internal),
              HasSubstr("another daemon"));
  EXPECT_THROW(control.admit(authorized_operation("late")), Error);

  flying.state = unknown;
  control.write([&](Transaction& transaction) { successor.advance(transaction, running, flying); });
  EXPECT_THAT(successor.abandoned(), IsEmpty());
}

TEST(Ledger, TheAuditAloneTellsTheStory) {
  const ScratchControl control;
  Operation operation = authorized_operation("op-1");
  operation.proposal.environment.env["KEY"] = "made-up-secret";
  control.admit(operation);
  operation.environment_id = "env_1";
  control.advance(operation, running);
  operation.result = ExecutionResult{.ending = {.exit_code = 3}};
  operation.artifacts = {{.artifact_id = "art_1", .content_hash = sha256("log")}};
  operation.evidence = {{.evidence_id = "evd_1"}};
  operation.verdict = Verdict::failed;
  control.advance(operation, completed);

  const std::vector<std::string> lines = split(control.audit_export(), '\n');
  for (const char* fact : {R"("argv":["make","all tests"])", R"("subject":"owner:owner")",
                           R"("rule_id":"builtin.default")", "nonce-default-op-1"}) {
    EXPECT_THAT(lines.at(0), HasSubstr(fact));
  }
  for (const char* fact :
       {"env_1", R"("exit_code":3)", R"("verdict":"failed")", "art_1", "evd_1", "op-1"}) {
    EXPECT_THAT(lines.at(2), HasSubstr(fact));
  }
  EXPECT_THAT(lines.at(2), HasSubstr(sha256("log")));
  EXPECT_THAT(control.audit_export(), testing::Not(HasSubstr("made-up-secret")));
  EXPECT_TRUE(control->anchors.verify("default").intact);
}

TEST(Ledger, ListsNewestFirstByEachFilter) {
  const ScratchControl control;
  for (const std::string id : {"c", "b", "a"}) {
    Operation operation = authorized_operation(id, id == "b" ? agent() : Identity::owner());
    operation.run_id = id == "c" ? "early" : "late";
    operation.proposal.labels = {{"team", "x'y"}, {"id", id}};
    operation.state = id == "a" ? denied : authorized;
    control.admit(operation);
  }
  control.admit(authorized_operation("z", agent("shop")));
  const auto list = [&](const OperationFilter& filter,
                        const std::optional<std::string>& subject = std::nullopt) {
    std::string ids;
    for (const OperationSummary& summary : control->ledger.list("default", subject, filter)) {
      ids += summary.operation_id;
    }
    return ids;
  };
  EXPECT_EQ(list({}), "abc");
  EXPECT_EQ(list({.limit = 2}), "ab");
  EXPECT_EQ(list({.before = "a"}), "bc");
  EXPECT_EQ(list({.run_id = "late"}), "ab");
  EXPECT_EQ(list({.state = denied}), "a");
  EXPECT_EQ(list({.labels = {{"team", "x'y"}, {"id", "c"}}}), "c");
  EXPECT_EQ(list({.before = "a"}, "owner:owner"), "c");
  EXPECT_EQ(list({}, "agent:ci"), "b");
  EXPECT_EQ(control->ledger.list("default", {}, {}).at(0).command, "make 'all tests'");
  EXPECT_THAT(error_from([&] { list({.limit = Ledger::longest_list + 1}); }),
              HasSubstr("limit of 10000"));
}

TEST(RunCheckpoints, AreCreatedOnceAndInterruptedByARestart) {
  ScratchControl control;
  RunCheckpoint open{.run_id = "open", .caller = agent(), .steps = {{"build"}}};
  RunCheckpoint done{.run_id = "done", .caller = agent()};
  control.write([&](Transaction& transaction) {
    EXPECT_TRUE(control->runs.create(transaction, open));
    EXPECT_FALSE(control->runs.create(transaction, open));
    control->runs.create(transaction, done);
    open.steps[0].operation_id = "op-1";
    done.state = RunState::completed;
    control->runs.update(transaction, open);
    control->runs.update(transaction, done);
    EXPECT_EQ(control->runs.interrupt_abandoned(transaction), 0);
  });
  control.restart();
  control.write([&](Transaction& transaction) {
    EXPECT_EQ(control->runs.interrupt_abandoned(transaction), 1);
    EXPECT_THROW(control->runs.update(transaction, open), Error);
  });

  open.state = RunState::interrupted;
  EXPECT_EQ(to_json_text(control->runs.find("default", "open")), to_json_text(open));
  EXPECT_EQ(to_json_text(control->runs.find("default", "done")), to_json_text(done));
  EXPECT_FALSE(control->runs.find("shop", "open"));
}

TEST(EnvironmentRegistry, AuditsTheTurningPointsAndKeepsTheRecord) {
  const ScratchControl control;
  EnvironmentRecord environment{.environment_id = "env_1",
                                .tenant = "default",
                                .subject = "agent:ci",
                                .workspace = {.workspace_id = "wsp_1"}};
  const auto save = [&](EnvironmentState state) {
    environment.state = state;
    control.write(
        [&](Transaction& transaction) { control->environments.save(transaction, environment); });
  };
  save(EnvironmentState::provisioning);
  save(EnvironmentState::ready);
  save(EnvironmentState::quarantined);
  save(EnvironmentState::quarantined);
  EXPECT_EQ(control->environments.not_destroyed().size(), 1);
  save(EnvironmentState::destroyed);

  EXPECT_THAT(control->environments.not_destroyed(), IsEmpty());
  EXPECT_EQ(to_json_text(control->environments.find_by_workspace("default", "wsp_1")),
            to_json_text(environment));
  EXPECT_EQ(control->environments.list("default", "agent:ci", {EnvironmentState::destroyed}).size(),
            1);
  EXPECT_THAT(control->environments.list("default", {}, {EnvironmentState::ready}), IsEmpty());
  EXPECT_THAT(audited_events(control), ElementsAre("environment.created", "environment.quarantined",
                                                   "environment.destroyed"));
  EXPECT_THAT(error_from([&] { save(EnvironmentState::ready); }, ErrorKind::conflict),
              HasSubstr("is destroyed"));
}

}  // namespace
}  // namespace provost
