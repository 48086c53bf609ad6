// The files that a provider keeps beyond any one environment: captured bases, snapshots, volumes
// and homes. An environment names them in its Origin and its spec.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "contract/environment_spec.h"

namespace provost {

struct StoredFiles {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;         // that it holds
  std::uint64_t copied_bytes = 0;  // that no earlier one held
};

// Safe to use from many threads.
class FileStore {
 public:
  virtual ~FileStore() = default;

  // Makes a durable private copy of the spec's workspace, and returns its digest.
  virtual std::string capture(const EnvironmentSpec& spec) = 0;
  virtual bool has_base(const std::string& digest) = 0;

  // Durably copies all that the environment has written, except to volumes and a lasting home. Its
  // processes must be frozen or gone.
  virtual StoredFiles snapshot(const std::string& environment_id, const EnvironmentSpec& spec,
                               const std::string& snapshot_id) = 0;

  // What the environment has written so far survives a loss of power.
  virtual void sync(const std::string& environment_id) = 0;

  // Environments and snapshots that started from it keep their files. Safe to repeat.
  virtual void remove_snapshot(const std::string& snapshot_id) = 0;
};

}  // namespace provost
