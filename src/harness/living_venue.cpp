// One operation's stay in a living environment, beside any others.

#include <algorithm>

#include "contract/page_judging.h"
#include "harness/environment_network.h"
#include "harness/in_flight.h"
#include "harness/living/environments.h"
#include "harness/providers/placing.h"
#include "harness/saving.h"
#include "harness/venue.h"

namespace provost {
namespace {

Need need_of(const Operation& operation) {
  if (operation.state != OperationState::authorized) {
    return Need::follow;
  }
  const Proposal& proposal = operation.proposal;
  return std::holds_alternative<VerifyAction>(proposal.action) &&
                 std::ranges::none_of(proposal.checks, page_check_in_place)
             ? Need::files
             : Need::commands;
}

class LivingVenue final : public Venue {
 public:
  LivingVenue(Services& services, Environments& environments, InFlight& in_flight)
      : services_(services), environments_(environments), in_flight_(in_flight) {}
  LivingVenue(const LivingVenue&) = delete;
  LivingVenue& operator=(const LivingVenue&) = delete;
  ~LivingVenue() override { end_credentials(); }

  void enter(Operation& operation, const Resolution& resolution) override {
    need_ = need_of(operation);
    is_command_ = operation.proposal.exec() != nullptr;
    is_install_ = operation.proposal.is_install();
    is_on_screen_ = operation.proposal.is_on_screen();
    in_flight_.note(operation.caller.tenant, operation.operation_id, Presence::outside);
    visit_.emplace(environments_.visit(operation.caller, resolution.environment_id, need_));
    in_flight_.note(operation.caller.tenant, operation.operation_id, Presence::inside);
  }

  const EnvironmentRecord& record() const override {
    return left_ ? *left_ : visit_.value().record();
  }

  bool outlives_daemon() const override { return is_command_; }

  void issue_credentials(OperationNetwork& network, const Resolution& resolution) override {
    if (!is_command_ && !is_on_screen_) {
      return;
    }
    log_ = network.log();
    visit_->network().add_log(log_);
    if (is_install_) {
      narrowing_ = visit_->network().narrow_for_install();
    }
    if (need_ != Need::follow) {
      variables_ = visit_->network().variables(resolution.secret_ids);
    }
  }

  void end_credentials() override {
    if (const std::shared_ptr<NetworkLog> log = std::exchange(log_, nullptr)) {
      visit_->network().remove_log(*log, [&] { return visit_->sandbox().is_busy(); });
    }
    narrowing_.reset();
  }

  Ending run(Command command, CommandLinks links) override {
    command_id_ = command.id;
    kept_output_ = links.kept_output;
    command.env.insert(variables_.begin(), variables_.end());
    Ending ending = visit_->sandbox().run(command, links);
    const std::shared_ptr<NetworkLog> log = log_;
    if (command.program != Program::screen) {
      end_credentials();
    }
    if (log && !ending.succeeded()) {
      ending.network_attempts = std::max(ending.network_attempts, log->denials());
    }
    return ending;
  }

  Ending run_look(Command command, const CommandLinks& links, OperationNetwork& network) override {
    if (!visit_ || record().state == EnvironmentState::paused) {
      throw Error("the environment's browser is not running; `provost env resume` starts it");
    }
    if (!log_) {
      log_ = network.log();
      visit_->network().add_log(log_);
    }
    command.env.merge(visit_->network().variables());
    return visit_->sandbox().run(command, links);
  }

  void close_cookies() override { visit_->close_cookies(); }

  // A program without an id, and all that a guest ran once it is gone, have ended already.
  void stop(const Command& command) override {
    LivingEnvironment& sandbox = visit_->sandbox();
    // Elsewhere, it may be only the link that has gone.
    if (!sandbox.is_alive() && !record().spec.is_local()) {
      services_.provider.stop(record().environment_id);
    }
    if (command.id.empty() || !sandbox.is_alive()) {
      return;
    }
    Interrupts cancelled;
    cancelled.cancel();
    CommandLinks links{.output = [](Stream, std::string_view) {}, .interrupts = &cancelled};
    links.resume_at = {0, 0};
    if (kept_output_) {
      links.resume_at = {kept_output_(Stream::standard_output),
                         kept_output_(Stream::standard_error)};
    }
    sandbox.run(command, links);
  }

  WorkspaceFindings save_files(Operation& operation,
                               const std::vector<DeclaredCheck>& checks) override {
    const bool wants_patch = need_ == Need::files || !checks.empty();
    if (!wants_patch && operation.proposal.artifacts.empty()) {
      return {};
    }
    SaveTerms terms{.patch = wants_patch && !record().spec.write};
    if (in_flight_.is_inherited(record().environment_id, record().created_at)) {
      terms.suspected = forgotten_secrets(services_, record());
    }
    WorkspaceFindings findings = [&] {
      const Stillness stillness = visit_->hold_still();
      return save_workspace(operation, checks, visit_->sandbox(), terms, services_);
    }();
    if (const std::optional<std::string> loss = describe_loss(record().environment_id, services_)) {
      operation.warnings.push_back(*loss);
      findings.failure = *loss;
    }
    // Checks can take long, and a stopped environment cannot start while it is visited.
    if (need_ == Need::files && record().state == EnvironmentState::stopped) {
      left_ = record();
      visit_.reset();
    }
    return findings;
  }

  std::string keep(const std::string& /*cause*/) override {
    return visit_ || left_ ? "its files are still in the environment, and `provost verify " +
                                 record().environment_id + "` saves them"
                           : "";
  }

  void leave() override {
    if (!command_id_.empty()) {
      visit_->sandbox().forget(command_id_);
    }
    visit_.reset();
  }

 private:
  Services& services_;
  Environments& environments_;
  InFlight& in_flight_;
  Need need_ = Need::commands;
  bool is_command_ = false;
  bool is_install_ = false;
  bool is_on_screen_ = false;
  std::optional<Visit> visit_;
  std::optional<EnvironmentRecord> left_;  // if the visit has ended before the operation
  std::shared_ptr<NetworkLog> log_;        // while it gets the environment's events
  std::shared_ptr<void> narrowing_;
  std::map<std::string, std::string> variables_;
  std::string command_id_;
  std::function<std::uint64_t(Stream)> kept_output_;
};

}  // namespace

std::unique_ptr<Venue> living_venue(Services& services, Environments& environments,
                                    InFlight& in_flight) {
  return std::make_unique<LivingVenue>(services, environments, in_flight);
}

}  // namespace provost
