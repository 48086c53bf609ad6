// The chain against a provider that misbehaves in ways that a real one cannot be made to.

#include "harness/harness.h"

#include <atomic>
#include <future>

#include <gmock/gmock.h>

#include "execution/gateway/gateway.h"
#include "harness/services.h"
#include "support/error_from.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

using testing::HasSubstr;

class ScriptedProvider final : public Provider {
 public:
  std::function<Ending(const CommandLinks&)> behaviour = [](const CommandLinks&) {
    return Ending{.exit_code = 0};
  };
  std::function<void()> while_provisioning = [] {};
  std::string digest = "sha256:one";
  bool can_stop = true;
  std::atomic<int> created = 0;
  std::atomic<int> commands = 0;
  std::atomic<int> destroyed = 0;

  std::string name() const override { return "local"; }
  std::string template_digest(const EnvironmentSpec&) override { return digest; }
  std::unique_ptr<Environment> create(const std::string&, const EnvironmentSpec&,
                                      const std::optional<NetworkSetUp>&) override {
    ++created;
    while_provisioning();
    return std::make_unique<Sandbox>(*this);
  }
  void stop(const std::string&) override {
    if (!can_stop) {
      throw Error("process 7 is still there");
    }
  }
  std::optional<std::string> find_files(const std::string& id) override { return id; }
  void destroy(const std::string&) override { ++destroyed; }
  std::vector<std::string> list() override { return {}; }
  std::vector<Finding> diagnose() override { return {}; }

 private:
  class Sandbox final : public Environment {
   public:
    explicit Sandbox(ScriptedProvider& provider) : provider_(provider) {}

    const Boundary& boundary() const override { return boundary_; }
    WorkspaceLayers layers() const override { return {}; }
    Ending run(const Command&, const CommandLinks& links) override {
      ++provider_.commands;
      return provider_.behaviour(links);
    }
    bool may_have_changed() override { return false; }

   private:
    ScriptedProvider& provider_;
    Boundary boundary_;
  };
};

class HarnessTest : public testing::Test {
 protected:
  ScratchControl control_;
  ScriptedProvider provider_;
  Faults faults_;
  Gateway gateway_{control_->policy, [] {}, control_->secrets, ""};
  Services services_ = Services::of(*control_, provider_, gateway_, faults_, [] {});
  Harness harness_{services_, [] { return ResourceBudget(); }};
  Identity owner_ = Identity::owner();
  Proposal proposal_{.operation_id = "op-1", .action = ExecAction{.argv = {"true"}}};

  Operation outcome() { return *harness_.submit(owner_, proposal_).operation->wait(); }

  std::optional<OperationState> stored_state() const {
    const std::optional<Operation> stored = services_.ledger.find("default", "op-1");
    return stored ? std::optional(stored->state) : std::nullopt;
  }
};

TEST_F(HarnessTest, ADeniedProposalReachesNoProvider) {
  proposal_.environment.workspace = "/";
  EXPECT_EQ(outcome().state, OperationState::denied);
  EXPECT_EQ(provider_.created, 0);

  proposal_ = {.action = proposal_.action};
  EXPECT_EQ(outcome().state, OperationState::completed);
  EXPECT_EQ(provider_.created, 1);
}

TEST_F(HarnessTest, IntentIsInTheLedgerBeforeDispatch) {
  std::optional<OperationState> seen;
  provider_.behaviour = [&](const CommandLinks&) {
    seen = stored_state();
    return Ending{.exit_code = 0};
  };
  outcome();
  EXPECT_EQ(seen, OperationState::running);
}

TEST_F(HarnessTest, ATemplateThatChangesDuringProvisioningStopsTheCommand) {
  provider_.while_provisioning = [&] { provider_.digest = "sha256:two"; };
  const Operation operation = outcome();
  harness_.shut_down();
  EXPECT_EQ(operation.state, OperationState::not_executed);
  EXPECT_THAT(operation.reason.value_or(""), HasSubstr("wrong_fingerprint"));
  EXPECT_EQ(provider_.commands, 0);
  EXPECT_EQ(provider_.destroyed, 1);
}

TEST_F(HarnessTest, ALostEnvironmentIsUnknownAndNeverRunAgain) {
  provider_.behaviour = [](const CommandLinks& links) -> Ending {
    links.output(Stream::standard_output, "so far");
    throw Error("the environment has ended unexpectedly");
  };
  const Operation operation = outcome();
  EXPECT_EQ(operation.state, OperationState::unknown);
  EXPECT_NE(operation.find_artifact(ArtifactKind::standard_output), nullptr);
  EXPECT_EQ(outcome().state, OperationState::unknown);
  EXPECT_EQ(provider_.commands, 1);
}

class CancelTest : public HarnessTest, public testing::WithParamInterface<bool> {};

TEST_P(CancelTest, IsCompleteOnlyOnceTheProcessesAreSeenGone) {
  provider_.can_stop = GetParam();
  std::promise<void> started;
  provider_.behaviour = [&](const CommandLinks& links) -> Ending {
    started.set_value();
    wait_readable(links.interrupts->wakeup().descriptor(), std::chrono::minutes(1));
    throw Error("the environment did not stop its command in time");
  };
  harness_.submit(owner_, proposal_);
  started.get_future().wait();
  const Operation operation = *harness_.cancel(owner_, "op-1");
  harness_.shut_down();
  if (provider_.can_stop) {
    EXPECT_EQ(operation.state, OperationState::cancelled);
    EXPECT_EQ(provider_.destroyed, 1);
  } else {
    EXPECT_EQ(operation.state, OperationState::unknown);
    EXPECT_THAT(operation.reason.value_or(""), HasSubstr("may still be running"));
    EXPECT_EQ(provider_.destroyed, 0);
  }
  EXPECT_EQ(stored_state(), operation.state);
}

INSTANTIATE_TEST_SUITE_P(ProviderCanStop, CancelTest, testing::Bool());

TEST_F(HarnessTest, NothingStartsAfterShutDown) {
  harness_.shut_down();
  EXPECT_THAT(error_from([&] { outcome(); }, ErrorKind::unavailable), HasSubstr("stopping"));
  EXPECT_EQ(stored_state(), std::nullopt);
}

}  // namespace
}  // namespace provost
