// An environment together with its record, from provisioning to clean-up. Letting go of it destroys
// it, unless it is quarantined; so whatever is to be saved from it is saved before.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "contract/environment_record.h"
#include "harness/services.h"

namespace provost {

class HeldEnvironment {
 public:
  // Starts nothing yet.
  HeldEnvironment(Services& services, EnvironmentRecord record);
  HeldEnvironment(const HeldEnvironment&) = delete;
  HeldEnvironment& operator=(const HeldEnvironment&) = delete;
  ~HeldEnvironment();

  const EnvironmentRecord& record() const { return record_; }

  // Ready, starting it first if need be, for commands with these grants.
  Environment& provision(const std::vector<const Grants*>& grants = {});

  // Ends its processes from outside. Throws unless they are then seen to be gone.
  void stop();

  // Keeps its files, and returns where. Nothing if they end with it; it is then destroyed as usual.
  std::optional<std::string> quarantine(const std::string& reason);

  // False if an earlier operation here has kept this very file already.
  bool claim_file(const std::string& path, const std::string& content_hash);

 private:
  void put_aside();
  void release();

  Services& services_;
  EnvironmentRecord record_;
  std::unique_ptr<Environment> environment_;
  bool is_put_aside_ = false;
  std::set<std::pair<std::string, std::string>> claimed_files_;
};

}  // namespace provost
