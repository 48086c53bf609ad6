// All of a daemon's providers. They are one Provider to the harness, which sends each environment
// to the one that its spec names.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "contract/provider.h"
#include "contract/provider_descriptor.h"
#include "contract/provider_exit.h"

namespace provost {

// What a provider has of this daemon's.
struct ProviderHoldings {
  std::vector<std::string> machines;
  std::vector<std::string> systems;  // templates that were copied to it
  std::optional<std::vector<std::string>>
      copies;  // that others made of machines; absent: it cannot tell
};

// Safe to use from many threads. A method that takes a provider's name throws `not_found`.
class Fleet {
 public:
  virtual ~Fleet() = default;

  // Gives a spec that names no provider the first that fits it and has `least` isolation, and
  // raises the spec's isolation to that provider's. If none fits, the spec stays as it is.
  virtual void place(EnvironmentSpec& spec, Isolation least, bool is_living) = 0;
  // For a spec that names no system. Empty where that means the `host` template.
  virtual std::string default_image(const std::string& provider) const = 0;
  // Throws `unsupported`, naming each need of a new environment that cannot be met.
  virtual void require_fit(const EnvironmentSpec& spec) const = 0;
  // Moves the spec of a command check to a provider of the operator's own.
  virtual void place_check(EnvironmentSpec& spec) const = 0;

  // Brings all that a frozen or stopped environment has written into the FileStore's reach.
  virtual void gather_files(const std::string& environment_id) = 0;
  // For Provost's own programs, on the files of a stopped environment. Starts nothing elsewhere.
  virtual std::unique_ptr<LivingEnvironment> open_files(
      const std::string& environment_id, const EnvironmentSpec& spec,
      const std::optional<NetworkSetUp>& network) = 0;
  // If a stopped environment's machine had vanished: when its files were last gathered.
  virtual std::optional<Time> files_lost_after(const std::string& environment_id) = 0;
  // Adds the processes of a frozen environment to the snapshot that was just taken of its files.
  virtual void keep_memory(const std::string& environment_id, const std::string& snapshot_id) = 0;

  // Of these environments of another replica, those whose machines this one can reach.
  virtual std::set<std::string> within_reach(const std::set<std::string>& environment_ids) = 0;
  // Makes such ones its own. Nothing of their files is here until they are gathered.
  virtual void adopt(const std::set<std::string>& environment_ids) = 0;
  // Has the machines that nobody has removed soon.
  virtual void sweep() = 0;
  // Takes on the states that another replica has set.
  virtual void follow_states() = 0;

  // `local` first.
  virtual std::vector<ProviderDescriptor> descriptors() const = 0;
  virtual ProviderDescriptor descriptor(const std::string& provider) const = 0;
  // With what a fresh look finds there.
  virtual ProviderDescriptor inspect(const std::string& provider) = 0;

  // Durable. Unless it is `active`, its warm machines are removed before this returns.
  virtual void set_state(const std::string& provider, ProviderState state) = 0;

  // While a provider is draining, each machine's files are compared with what was gathered of them
  // before it goes. This is the digest of each side, if that has been done.
  virtual std::optional<std::pair<FilesDigest, FilesDigest>> export_digests(
      const std::string& environment_id) = 0;
  // By a fresh look. With `drops_systems`, after asking it to remove those.
  virtual ProviderHoldings holdings_of(const std::string& provider, bool drops_systems) = 0;
};

}  // namespace provost
