// An environment that is made for one operation, or for the few that share its slot.

#include "base/error.h"
#include "contract/file_store.h"
#include "control/environments/description.h"
#include "control/secrets/sealed_blobs.h"
#include "execution/channels/shell/own_programs.h"
#include "harness/profiles/profile_hold.h"
#include "harness/saving.h"
#include "harness/venue.h"

namespace provost {

struct EnvironmentSlot {
  std::shared_ptr<QuotaPlace> place;
  std::optional<HeldEnvironment> environment;
};

std::shared_ptr<EnvironmentSlot> new_environment_slot() {
  return std::make_shared<EnvironmentSlot>();
}

std::shared_ptr<QuotaPlace>& place_of(EnvironmentSlot& slot) {
  return slot.place;
}

std::string provider_in(const EnvironmentSlot& slot) {
  return slot.environment ? slot.environment->record().spec.provider_name() : "";
}

namespace {

class FreshVenue final : public Venue {
 public:
  FreshVenue(Services& services, std::shared_ptr<EnvironmentSlot> slot,
             std::optional<Artifact> starting_patch)
      : services_(services), slot_(std::move(slot)), starting_patch_(std::move(starting_patch)) {}

  void enter(Operation& operation, const Resolution& resolution) override {
    const EnvironmentSpec& spec = resolution.environment;
    const bool is_first = !slot_->environment;
    if (is_first) {
      slot_->environment.emplace(services_, describe_environment(operation, spec, Purpose::action));
    }
    if (record().spec.provider_name() != spec.provider_name()) {
      throw Error(ErrorKind::conflict, "the task began on another provider");
    }
    if (record().spec.workspace != spec.workspace) {
      throw Error(ErrorKind::conflict, "the workspace's path has changed since the task began");
    }
    operation.environment_id = record().environment_id;
    operation_id_ = operation.operation_id;
    is_install_ = operation.proposal.is_install();
    if (record().spec.origin.profile_id != spec.origin.profile_id) {
      throw Error(ErrorKind::conflict, "the profile has been replaced since the task began");
    }
    if (!spec.home.empty() && !spec.origin.blank_volumes) {
      services_.provider.files().claim_home(operation.caller, spec);
    }
    Environment& sandbox = held().provision({&spec.grants});
    if (is_first && starting_patch_) {
      apply_patch_in(sandbox,
                     open_content(services_.blobs, services_.secrets, *starting_patch_).get());
    }
  }

  const EnvironmentRecord& record() const override { return held().record(); }

  void issue_credentials(OperationNetwork& network, const Resolution& resolution) override {
    profile_.emplace(services_, record(), operation_id_);
    const Grants& grants = resolution.environment.grants;
    session_ = network.open(is_install_ ? grants.for_install() : grants);
  }

  void end_credentials() override {
    session_.reset();
    profile_.reset();
  }

  Ending run(Command command, CommandLinks links) override {
    return run_in_session(held().provision(), std::move(command), std::move(links),
                          std::move(session_));
  }

  void stop(const Command& /*command*/) override { held().stop(); }

  WorkspaceFindings save_files(Operation& operation,
                               const std::vector<DeclaredCheck>& checks) override {
    return save_workspace(operation, checks, held(), services_);
  }

  std::string keep(const std::string& cause) override {
    return slot_->environment ? quarantine(held(), cause) : "";
  }

  void add_to_intent(Transaction& transaction) override {
    services_.environments.save(transaction, record());
  }

  void add_to_outcome(Transaction& transaction) override {
    if (slot_->environment && record().problem) {
      services_.environments.save(transaction, record());
    }
  }

 private:
  HeldEnvironment& held() const { return slot_->environment.value(); }

  Services& services_;
  std::shared_ptr<EnvironmentSlot> slot_;
  std::optional<Artifact> starting_patch_;
  std::string operation_id_;
  bool is_install_ = false;
  std::optional<ProfileHold> profile_;
  std::unique_ptr<GatewaySession> session_;  // until the command is dispatched
};

}  // namespace

std::unique_ptr<Venue> fresh_venue(Services& services, std::shared_ptr<EnvironmentSlot> slot,
                                   std::optional<Artifact> starting_patch) {
  return std::make_unique<FreshVenue>(services, std::move(slot), std::move(starting_patch));
}

}  // namespace provost
