// The files that a provider keeps beyond any one environment: captured bases, snapshots, volumes
// and homes. An environment names them in its Origin and its spec.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "contract/environment_spec.h"
#include "contract/identity.h"
#include "contract/volume.h"

namespace provost {

// A snapshot whose id is another's with this after it holds that one's memory, and goes with it.
inline constexpr std::string_view memory_snapshot_suffix = "-memory";

struct StoredFiles {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;         // that it holds
  std::uint64_t copied_bytes = 0;  // that no earlier one held
};

struct UnpackedArchive {
  std::string digest;  // of the archive, without its compression
  std::string base_digest;
  std::uint64_t bytes = 0;  // in its files
  std::uint64_t entries = 0;
};

// What the daemon's records refer to, as they were read from `since` on.
struct NeededFiles {
  Time since;
  std::set<std::string> base_digests;
  std::set<std::string> snapshot_ids;
  std::set<std::string> expired_snapshot_ids;  // whose records are going, or in a dry run would
};

struct RemovedFiles {
  std::uint64_t bases = 0;
  std::uint64_t leftovers = 0;  // of crashes
  std::uint64_t bytes = 0;
};

// Safe to use from many threads.
class FileStore {
 public:
  virtual ~FileStore() = default;

  // Makes a durable private copy of the spec's workspace, less what it hides, and returns its
  // digest. Empty if the workspace is no host folder, or is written in place.
  virtual std::string capture(const EnvironmentSpec& spec) = 0;
  // For telling whether a host folder has changed. It leaves out git's index, which a mere
  // `git status` writes. The copy that it makes is collected like any that no record names, and
  // until then makes the next look cheap.
  virtual std::string digest_in_place(EnvironmentSpec spec) = 0;
  // Makes a durable base of a tar archive, plain or compressed, in a sandbox. No other owner's base
  // is the same one. It cannot be collected until `record` has returned. Throws `invalid`, and
  // keeps nothing, for an unsafe entry or beyond `most_bytes`.
  virtual void unpack_base(const Identity& owner, int archive, std::uint64_t most_bytes,
                           const std::function<void(const UnpackedArchive&)>& record) = 0;
  // Frees the space of those that no environment has, at once.
  virtual void remove_bases(const std::set<std::string>& digests) = 0;
  virtual bool has_base(const std::string& digest) = 0;
  // A regular file of a base, with no symlink on the way. Nothing if there is none, or if it is
  // longer than `longest`.
  virtual std::optional<std::string> read_base_file(const std::string& digest,
                                                    const std::string& path,
                                                    std::size_t longest) = 0;

  // Durably copies all that the environment has written, except to volumes and a lasting home. Its
  // processes must be frozen or gone.
  virtual StoredFiles snapshot(const std::string& environment_id, const EnvironmentSpec& spec,
                               const std::string& snapshot_id) = 0;

  // What the environment has written so far survives a loss of power.
  virtual void sync(const std::string& environment_id) = 0;

  // Environments and snapshots that started from it keep their files. Safe to repeat.
  virtual void remove_snapshot(const std::string& snapshot_id) = 0;

  // A home holds logins and start-up scripts, so it belongs to the subject that first names it.
  // Throws `forbidden` if an agent names another's, or anybody else names an agent's.
  virtual void claim_home(const Identity& caller, const EnvironmentSpec& spec) = 0;

  // By name, homes last.
  virtual std::vector<Volume> volumes(const std::string& tenant) = 0;
  // Throws `not_found`, or `conflict` while an environment has it.
  virtual void remove_volume(const std::string& tenant, VolumeKind kind,
                             const std::string& name) = 0;

  // Removes the bases and snapshots that are not needed, that no environment has, and that were not
  // made just now. Never a volume or a home.
  virtual RemovedFiles collect(const NeededFiles& needed, bool dry_run) = 0;
};

}  // namespace provost
