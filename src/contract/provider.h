// A provider makes environments. Nothing above this interface knows which one is in use.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "contract/collection.h"
#include "contract/command.h"
#include "contract/diagnosis.h"
#include "contract/environment.h"
#include "contract/result.h"

namespace provost {

class FileStore;
class ImageStore;
class LivingEnvironment;

// The command is known not to have started, as when its working folder is missing.
class NotStarted : public Error {
 public:
  explicit NotStarted(const std::string& message) : Error(ErrorKind::invalid, message) {}
};

// A ready sandbox. Dropping it ends its processes and keeps its files; Provider::destroy removes
// those. One thread uses it at a time.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual const Boundary& boundary() const = 0;
  virtual WorkspaceLayers layers() const = 0;

  // Returns once the command has ended and a fresh look has found none of its processes. Throws
  // NotStarted, or another Error if that cannot be told; the command may then have run, and may
  // still be running.
  virtual Ending run(const Command& command, const CommandLinks& links) = 0;

  // False only if the workspace is certainly as the base has it.
  virtual bool may_have_changed() = 0;
};

class Provider {
 public:
  virtual ~Provider() = default;

  virtual std::string name() const = 0;

  // The digest of the system that `spec` would get now.
  virtual std::string template_digest(const EnvironmentSpec& spec) = 0;

  // Returns only when the environment is ready. If files of an environment with this id were kept,
  // it starts on those. Throws `unsupported`, naming the fix, for a need that it cannot meet.
  // Whether it returns or throws, destroy() must follow. With `network`, being able to hand
  // connections to an Egress is such a need.
  virtual std::unique_ptr<Environment> create(const std::string& environment_id,
                                              const EnvironmentSpec& spec,
                                              const std::optional<NetworkSetUp>& network) = 0;

  // Like create(), for an environment that outlives the daemon. At `expires_at` its processes end,
  // with or without a daemon. Throws `unsupported` unless the provider has such environments.
  virtual std::unique_ptr<LivingEnvironment> create_living(
      const std::string& environment_id, const EnvironmentSpec& spec,
      const std::optional<NetworkSetUp>& network, std::optional<Time> expires_at);

  // Takes up a living environment that an earlier daemon left. Null if its guest has gone.
  virtual std::unique_ptr<LivingEnvironment> attach(const std::string& environment_id,
                                                    const EnvironmentSpec& spec);

  // Both throw `unsupported` unless the provider has one.
  virtual FileStore& files();
  virtual ImageStore& images();

  // Ends the environment's processes, and returns when a fresh look finds none. Keeps its files.
  virtual void stop(const std::string& environment_id) = 0;

  // Where a stopped environment's files are, for a person. Nothing if they did not outlast it.
  virtual std::optional<std::string> find_files(const std::string& environment_id) = 0;

  // Stops it and removes all that it holds. Safe to repeat, also after a crash.
  virtual void destroy(const std::string& environment_id) = 0;

  // Every environment of which anything is left.
  virtual std::vector<std::string> list() = 0;

  // Tries each thing that it relies on.
  virtual std::vector<Finding> diagnose() = 0;
};

}  // namespace provost
