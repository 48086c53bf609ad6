#include "harness/records.h"

#include <gmock/gmock.h>

#include "control/artifacts/artifacts.h"
#include "execution/gateway/gateway.h"
#include "harness/administration.h"
#include "harness/services.h"
#include "support/error_from.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

// Reading records and managing tokens must not reach a provider.
class ForbiddenProvider final : public Provider {
 public:
  std::string name() const override { refuse(); }
  std::string template_digest(const EnvironmentSpec&) override { refuse(); }
  std::unique_ptr<Environment> create(const std::string&, const EnvironmentSpec&,
                                      const std::optional<NetworkSetUp>&) override {
    refuse();
  }
  void stop(const std::string&) override { refuse(); }
  std::optional<std::string> find_files(const std::string&) override { refuse(); }
  void destroy(const std::string&) override { refuse(); }
  std::vector<std::string> list() override { refuse(); }
  std::vector<Finding> diagnose() override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw std::logic_error("the provider was called"); }
};

class Callers : public testing::Test {
 protected:
  ScratchControl control_;
  ForbiddenProvider provider_;
  Faults faults_;
  Gateway gateway_{control_->policy, [] {}, control_->secrets, ""};
  Services services_ = Services::of(*control_, provider_, gateway_, faults_, {});

  Identity owner_ = Identity::owner();
  Identity agent_{"shop", "ci", Role::agent};
  Identity colleague_{"shop", "bot", Role::agent};
  Identity approver_{"shop", "lead", Role::approver};
  Identity admin_{"shop", "root", Role::admin};
  Identity stranger_{"bank", "root", Role::admin};
};

class RecordsTest : public Callers {
 protected:
  Records records_{services_};
  Operation operation_ = authorized_operation("op-1", agent_);

  void add_artifact(const std::string& artifact_id, bool restricted) {
    const auto writer = services_.blobs.create();
    writer->write("bytes of " + artifact_id);
    Artifact artifact =
        make_artifact(writer->commit(), operation_, "env_1", ArtifactKind::check_log, "a.log");
    artifact.artifact_id = artifact_id;
    artifact.restricted = restricted;
    operation_.artifacts.push_back(artifact);
  }

  void record_operation() {
    operation_.decision.required_checks = {
        {CommandCheck{.command = "test", .files = {{"answers", "42"}}}, "policy:exam"}};
    control_.admit(operation_);
    control_.advance(operation_, OperationState::running);
    add_artifact("art_open", false);
    add_artifact("art_closed", true);
    operation_.evidence = {{.evidence_id = "evd_1", .operation_id = "op-1"}};
    operation_.checks = {{.detail = "exit 0"}, {.detail = "expected 42", .restricted = true}};
    control_.advance(operation_, OperationState::completed);
    control_.write([&](Transaction& transaction) {
      Ledger::save_receipt(transaction, operation_, "signed");
      services_.environments.save(transaction, {.environment_id = "env_1",
                                                .tenant = "shop",
                                                .subject = agent_.subject(),
                                                .operation_id = "op-1",
                                                .workspace = {.workspace_id = "wsp_1"}});
    });
  }

  // What each look-up by id complains of.
  std::vector<std::string> complaints(const Identity& caller) const {
    const std::vector<std::function<void()>> reads{
        [&] { records_.operation(caller, "op-1"); },
        [&] { records_.operations(caller, {.before = "op-1"}); },
        [&] { records_.artifact(caller, "art_open"); },
        [&] { records_.artifacts(caller, {.operation_id = "op-1"}); },
        [&] { records_.open_artifact(caller, "art_open"); },
        [&] { records_.evidence(caller, "evd_1"); },
        [&] { records_.environment(caller, "env_1"); },
        [&] { records_.workspace(caller, "wsp_1"); },
        [&] { records_.receipt(caller, "op-1"); }};
    std::vector<std::string> messages;
    messages.reserve(reads.size());
    for (const auto& read : reads) {
      messages.push_back(error_from(read, ErrorKind::not_found));
    }
    return messages;
  }

  std::size_t listed(const Identity& caller) const {
    return records_.operations(caller, {}).size() + records_.environments(caller).size() +
           records_.artifacts(caller, {.run_id = "run-1"}).size();
  }
};

TEST_F(RecordsTest, WhatACallerMayNotSeeAnswersAsIfItDidNotExist) {
  const std::vector<std::string> absent = complaints(agent_);
  ASSERT_THAT(absent, testing::Each(HasSubstr("there is no")));
  record_operation();
  for (const Identity& caller : {agent_, approver_, admin_}) {
    EXPECT_THAT(complaints(caller), testing::Each("(no error)"));
    EXPECT_EQ(listed(caller), 4);
  }
  for (const Identity& caller : {colleague_, stranger_, owner_, Identity{"bank", "ci"}}) {
    EXPECT_EQ(complaints(caller), absent);
    EXPECT_EQ(listed(caller), 0);
  }
  EXPECT_EQ(records_.receipt(agent_, "op-1"), "signed");
  EXPECT_EQ(records_.workspace(agent_, "wsp_1").operation_id, "op-1");
}

TEST_F(RecordsTest, AcceptanceFilesAreKeptFromAgents) {
  record_operation();
  const auto answers = [](const Operation& seen) {
    return std::get<CommandCheck>(seen.decision.required_checks.at(0).check).files.at(0).content;
  };
  const Operation for_agent = records_.operation(agent_, "op-1");
  EXPECT_EQ(for_agent.checks.at(0).detail, "exit 0");
  EXPECT_THAT(for_agent.checks.at(1).detail, Not(HasSubstr("42")));
  EXPECT_EQ(answers(for_agent), "");
  EXPECT_THAT(
      error_from([&] { records_.open_artifact(agent_, "art_closed"); }, ErrorKind::forbidden),
      HasSubstr("acceptance files"));

  const Operation for_admin = records_.operation(admin_, "op-1");
  EXPECT_EQ(for_admin.checks.at(1).detail, "expected 42");
  EXPECT_EQ(answers(for_admin), "42");
  EXPECT_EQ(read_to_end(records_.open_artifact(admin_, "art_closed").content.get(), 100, "it"),
            "bytes of art_closed");
}

TEST_F(RecordsTest, AnAlteredArtifactIsNotHandedOut) {
  record_operation();
  const std::string hash = operation_.artifacts.at(0).content_hash;
  write_file(control_.home().blobs_folder() + "/sha256-" + hash.substr(7), "bytes of art_opem");
  EXPECT_THAT(error_from([&] { records_.open_artifact(agent_, "art_open"); }, ErrorKind::internal),
              HasSubstr("was altered"));
}

TEST_F(RecordsTest, ARunsArtifactsComeFromAllItsOperations) {
  for (int step = 0; step < 101; ++step) {
    Operation operation = authorized_operation("op-" + std::to_string(step), agent_);
    control_.admit(operation);
    operation.artifacts = {
        {.artifact_id = "art-" + std::to_string(step), .content_hash = "sha256:0"}};
    control_.advance(operation, OperationState::cancelled);
  }
  EXPECT_THAT(records_.artifacts(agent_, {.run_id = "run-1"}), SizeIs(101));
  EXPECT_THAT(records_.artifacts(agent_, {}), SizeIs(100));
}

TEST_F(RecordsTest, TheAuditLogIsForTheOwnerAndTheTenantsAdmins) {
  record_operation();
  EXPECT_EQ(records_.verify_audit(admin_, {}).records, 4);
  EXPECT_EQ(records_.verify_audit(owner_, "shop").records, 4);
  EXPECT_EQ(records_.verify_audit(stranger_, {}).records, 0);
  std::string exported;
  const ExportSink sink = [&](std::string_view bytes) { exported += bytes; };
  for (const Identity& caller : {agent_, approver_, stranger_}) {
    EXPECT_THAT(
        error_from([&] { records_.export_audit(caller, "shop", sink); }, ErrorKind::forbidden),
        HasSubstr("audit log"));
  }
  EXPECT_EQ(exported, "");

  records_.export_audit(admin_, {}, sink);
  AuditVerifier verifier(parse_public_keys(records_.public_keys(), "the keys"));
  verifier.feed(exported);
  EXPECT_TRUE(verifier.finish().intact);
}

class AdministrationTest : public Callers {
 protected:
  Administration administration_{services_};
};

TEST_F(AdministrationTest, ATokenWorksUntilItExpiresOrIsRevoked) {
  const IssuedToken issued =
      administration_.create_token(owner_, {"shop", "ci", Role::agent, std::chrono::hours(1)});
  EXPECT_THAT(issued.token, testing::MatchesRegex("e2b_[0-9a-f]{40}"));
  EXPECT_EQ(administration_.authenticate(issued.token), agent_);
  EXPECT_FALSE(administration_.authenticate(issued.token + "0"));
  EXPECT_FALSE(administration_.authenticate(sha256(issued.token)));
  EXPECT_FALSE(services_.tokens.authenticate(issued.token, now() + std::chrono::hours(1)));

  const TokenRecord revoked = administration_.revoke_token(admin_, issued.record.token_id);
  EXPECT_FALSE(administration_.authenticate(issued.token));
  EXPECT_EQ(administration_.revoke_token(owner_, revoked.token_id).revoked_at, revoked.revoked_at);
  EXPECT_EQ(services_.anchors.verify("shop").records, 2);

  const std::string stored =
      read_file(control_.home().database()) + read_file(control_.home().database() + "-wal");
  EXPECT_NE(stored.find(issued.record.token_id), std::string::npos);
  EXPECT_EQ(stored.find(issued.token.substr(4)), std::string::npos);
}

TEST_F(AdministrationTest, AnAdminManagesOnlyTheirOwnTenant) {
  const std::string token_id = administration_.create_token(admin_, {"shop", "ci"}).record.token_id;
  administration_.create_token(owner_, {"bank", "ci"});
  for (const Identity& caller : {agent_, approver_, stranger_}) {
    EXPECT_THAT(error_from([&] { administration_.create_token(caller, {"shop", "ci"}); },
                           ErrorKind::forbidden),
                HasSubstr("may manage"));
    EXPECT_THAT(
        error_from([&] { administration_.list_tokens(caller, "shop"); }, ErrorKind::forbidden),
        HasSubstr("may manage"));
    EXPECT_THAT(error_from([&] { administration_.revoke_token(caller, token_id); },
                           caller == stranger_ ? ErrorKind::not_found : ErrorKind::forbidden),
                HasSubstr("token"));
  }
  EXPECT_THAT(administration_.list_tokens(admin_), SizeIs(1));
  EXPECT_THAT(administration_.list_tokens(owner_), SizeIs(2));
  EXPECT_THAT(administration_.list_tokens(owner_, "bank"), SizeIs(1));
}

TEST_F(AdministrationTest, ABadRequestMakesNoToken) {
  for (const TokenRequest& request :
       {TokenRequest{"shop", "ci", Role::owner}, TokenRequest{"", "ci"},
        TokenRequest{"shop", "a b"}, TokenRequest{"shop", "ci", Role::agent, Duration(0)},
        TokenRequest{"shop", "ci", Role::agent, Duration::max()}}) {
    EXPECT_THAT(error_from([&] { administration_.create_token(owner_, request); }),
                testing::ContainsRegex("must be|no token can"));
  }
  EXPECT_THAT(administration_.list_tokens(owner_), IsEmpty());
}

}  // namespace
}  // namespace provost
