// A sandbox on the files that a single operation left and that could not be saved.

#include "base/error.h"
#include "base/log.h"
#include "harness/saving.h"
#include "harness/venue.h"

namespace provost {
namespace {

class QuarantineVenue final : public Venue {
 public:
  QuarantineVenue(Services& services, EnvironmentRecord record, std::mutex& turn)
      : services_(services), record_(std::move(record)), turn_(turn, std::defer_lock) {
    record_.spec.devices.clear();
    record_.spec.origin.device_paths.clear();
  }
  QuarantineVenue(const QuarantineVenue&) = delete;
  QuarantineVenue& operator=(const QuarantineVenue&) = delete;
  ~QuarantineVenue() override { stop_sandbox(); }

  void enter(Operation& operation, const Resolution& /*resolution*/) override {
    operation.environment_id = record_.environment_id;
    if (!services_.provider.find_files(record_.environment_id)) {
      throw Error(ErrorKind::conflict, "the files of " + record_.environment_id + " are gone");
    }
    turn_.lock();
    sandbox_ = services_.provider.create(record_.environment_id, record_.spec, std::nullopt);
  }

  const EnvironmentRecord& record() const override { return record_; }

  void issue_credentials(OperationNetwork&, const Resolution&) override {}
  void end_credentials() override {}

  Ending run(Command, CommandLinks) override {
    throw NotStarted("the environment is quarantined, and runs no command");
  }

  void stop(const Command&) override {}

  WorkspaceFindings save_files(Operation& operation,
                               const std::vector<DeclaredCheck>& checks) override {
    const SaveTerms terms{.patch = !record_.spec.write,
                          .suspected = forgotten_secrets(services_, record_)};
    return save_workspace(operation, checks, *sandbox_, terms, services_);
  }

  std::string keep(const std::string& /*cause*/) override {
    stop_sandbox();
    return "its files stay in quarantine";
  }

  void leave() override { stop_sandbox(); }

 private:
  void stop_sandbox() {
    const std::unique_lock turn = std::move(turn_);
    sandbox_.reset();
    try {
      if (turn) {
        services_.provider.stop(record_.environment_id);
      }
    } catch (const std::exception& error) {
      log_line("cannot stop " + record_.environment_id + ": " + error.what());
    }
  }

  Services& services_;
  EnvironmentRecord record_;
  std::unique_lock<std::mutex> turn_;
  std::unique_ptr<Environment> sandbox_;
};

}  // namespace

std::unique_ptr<Venue> quarantine_venue(Services& services, EnvironmentRecord record,
                                        std::mutex& turn) {
  return std::make_unique<QuarantineVenue>(services, std::move(record), turn);
}

}  // namespace provost
