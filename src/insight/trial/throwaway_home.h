// A real daemon in a home that exists for one trial. Nothing of it outlives the object: no
// environment, no machine or image at its provider, no process and no file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/home.h"
#include "insight/trial/api_client.h"
#include "insight/trial/borrowed_provider.h"
#include "insight/trial/daemon_process.h"
#include "insight/trial/decoys.h"

namespace provost::trial {

struct HomeOptions {
  std::string daemon_program;  // with provost-guest beside it
  std::string config;          // the text of config.yaml; JSON will do
  Variables variables;         // such as PROVOST_FAULTS
  BorrowedProvider provider;   // where proposals run that name none
  // If `daemon_program` serves a home only once: the one that cleans up, without `variables`.
  std::string cleaning_program;
};

// api() and as() may be used from several threads, and the rest from one at a time.
class ThrowawayHome {
 public:
  // Returns once the daemon is ready.
  explicit ThrowawayHome(HomeOptions options);
  ThrowawayHome(const ThrowawayHome&) = delete;
  ThrowawayHome& operator=(const ThrowawayHome&) = delete;
  ~ThrowawayHome();

  const Home& paths() const { return home_; }
  const std::string& provider() const { return options_.provider.name; }

  // As the owner.
  ApiClient api() const { return {home_.socket()}; }
  // With a new token.
  ApiClient as(const std::string& user, const std::string& role = "agent",
               const std::string& tenant = "default") const;

  // For hosts as in "api.test:8080", also over plain HTTP, which is what mocks speak.
  void set_secret(const std::string& name, const std::string& value,
                  const std::vector<std::string>& hosts) const;

  // A folder beside the home, for a workspace or as a decoy. Returns its path.
  std::string make_folder(const std::string& name, const FileTexts& files = {}) const;

  // Replaces config.yaml, which the daemon reads at its next decision.
  void configure(const std::string& config) const;

  // Stops the daemon, if it still runs, and starts one with these in place of the first variables.
  void restart(Variables variables = {});
  // Kills the daemon. restart() brings on the recovery.
  void crash();
  pid_t daemon_pid() const { return daemon_ ? daemon_->pid() : -1; }

 private:
  void empty();

  HomeOptions options_;
  TemporaryFolder folder_;
  Home home_;
  std::optional<DaemonProcess> daemon_;
};

}  // namespace provost::trial
