// Where one operation runs: in a fresh environment, in a living one, or on the files of a
// quarantined one. The chain takes the same steps in each.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "harness/operation_network.h"
#include "harness/submit_options.h"
#include "verifier/verify.h"

namespace provost {

class Environments;
class InFlight;

class Venue {
 public:
  virtual ~Venue() = default;

  // Makes it ready, and sets the operation's environment_id. The other methods come after this.
  virtual void enter(Operation& operation, const Resolution& resolution) = 0;
  virtual const EnvironmentRecord& record() const = 0;

  // Whether a command here goes on without the daemon.
  virtual bool outlives_daemon() const { return false; }

  virtual void issue_credentials(OperationNetwork& network, const Resolution& resolution) = 0;
  // Ends what issue_credentials() began. Safe to repeat.
  virtual void end_credentials() = 0;

  // As Environment::run, with the credentials. A living one can run Program::screen again.
  virtual Ending run(Command command, CommandLinks links) = 0;
  // Runs Program::screen for a page check, with the network of a living environment.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): a living venue changes its copy
  virtual Ending run_look(Command /*command*/, const CommandLinks& /*links*/,
                          OperationNetwork& /*network*/) {
    throw Error("the environment's browser has ended");
  }
  // Before a CDP client can speak: from now until it stops, no script can read a cookie.
  virtual void close_cookies() {}
  // After run() threw. Throws unless the command's processes are then seen to be gone.
  virtual void stop(const Command& command) = 0;

  // Adds the patch and the files that the operation wants to its artifacts.
  virtual WorkspaceFindings save_files(Operation& operation,
                                       const std::vector<DeclaredCheck>& checks) = 0;
  // After a failure to save. Keeps the files, and says what has become of them.
  virtual std::string keep(const std::string& cause) = 0;

  // The operation's intent or its outcome is being written.
  virtual void add_to_intent(Transaction& /*transaction*/) {}
  virtual void add_to_outcome(Transaction& /*transaction*/) {}
  // The outcome is durable.
  virtual void leave() {}
};

// Empty until it has an environment.
std::string provider_in(const EnvironmentSlot& slot);

std::unique_ptr<Venue> fresh_venue(Services& services, std::shared_ptr<EnvironmentSlot> slot,
                                   std::optional<Artifact> starting_patch);

std::unique_ptr<Venue> living_venue(Services& services, Environments& environments,
                                    InFlight& in_flight);

// It runs no command, and stays in quarantine. It holds `turn` while it has a sandbox.
std::unique_ptr<Venue> quarantine_venue(Services& services, EnvironmentRecord record,
                                        std::mutex& turn);

}  // namespace provost
