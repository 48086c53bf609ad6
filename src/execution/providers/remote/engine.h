// What differs between providers other than the local one. An engine starts a guest in a machine
// (contract/remote_guest.h), reaches it, and removes it. It never sees a workspace or a secret but
// as bytes on the ferry.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contract/diagnosis.h"
#include "contract/environment.h"
#include "contract/provider_descriptor.h"
#include "contract/remote_guest.h"
#include "execution/providers/ferry/ferry.h"
#include "execution/providers/remote/settings.h"

namespace provost {

class LocalProvider;
struct OperatorSettings;

// Every machine's name starts so.
inline constexpr std::string_view machine_prefix = "provost-";

// The guest answers in its place. It is nobody's address (RFC 5737).
inline constexpr std::string_view made_up_name_server = "198.51.100.53";

// All that is fixed once a machine has started. It holds nothing of a tenant.
struct MachineShape {
  std::optional<SystemImage> system;
  std::string image;  // as the spec names it
  std::optional<double> cpu;
  std::uint64_t memory = 0;
  std::uint64_t pids = 0;
  std::uint64_t disk = 0;  // more than any limit that it will be given
  std::vector<std::string> devices;

  static void describe(auto& self, auto& field) {
    field("system", self.system);
    field("image", self.image);
    field("cpu", self.cpu);
    field("memory", self.memory);
    field("pids", self.pids);
    field("disk", self.disk);
    field("devices", self.devices);
  }
};

struct Machine {
  std::string name;
  std::string key;  // that a relay must show the guest
  MachineShape shape;
  std::string memory_snapshot;  // that it was restored from

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("key", self.key);
    field("shape", self.shape);
    field("memory_snapshot", self.memory_snapshot);
  }
};

// What an engine is given besides its own settings.
struct EngineSurroundings {
  const ProviderSettings& settings;
  std::string home_id;  // tells the machines of this daemon and its replicas from others
  std::string folder;   // the engine's own
  LocalProvider& local;
  std::function<std::shared_ptr<const OperatorSettings>()> operators;
};

// Safe to use from many threads. Its methods throw `unavailable` if it cannot be reached.
class MachineEngine {
 public:
  virtual ~MachineEngine() = default;

  // Without its name, state and pools.
  virtual ProviderDescriptor describe() const = 0;
  // With the limits of processors, memory and processes.
  virtual Boundary boundary(const MachineShape& shape) = 0;
  virtual void adjust(RemotePlan& /*plan*/, const MachineShape& /*shape*/) const {}

  // Whether it returns or throws, remove() must follow.
  virtual void launch(const Machine& machine) = 0;
  // To a new relay. Nothing if the machine is gone. With `revives`, one that has its files and no
  // guest gets a new guest; without, it counts as gone.
  virtual std::optional<FerryLink> connect(const Machine& machine, bool revives) = 0;

  // These only ask. halt() ends the processes and keeps the files, where the engine can do that.
  virtual void halt(const std::string& /*name*/) {}
  virtual void remove(const std::string& name) = 0;

  enum class Presence : std::uint8_t { gone, halted, running };
  virtual Presence look_at(const std::string& name) = 0;
  virtual std::vector<std::string> list() = 0;

  // Those that it was sent. With `remove`, those that are left after asking.
  virtual std::vector<std::string> systems(bool /*remove*/) { return {}; }
  // That others have made of its machines. Nothing if it cannot tell.
  virtual std::optional<std::vector<std::string>> copies() { return std::nullopt; }
  virtual void keep_memory(const Machine& /*machine*/, const std::string& /*snapshot_id*/) {}

  // Throws if it cannot be used.
  virtual Finding diagnose() = 0;
};

// The three limits of a shape. Each enforcer is "none" where there is none.
std::vector<Limit> limits_of(const MachineShape& shape, const std::string& cpu_enforcer,
                             const std::string& memory_enforcer, const std::string& pids_enforcer);

// What every remote guest does to itself, before these.
std::vector<std::string> hardening_with(const std::vector<std::string>& claims);

// gVisor lacks the resource limit by which a guest tells the processes of its commands apart.
void drop_what_runtime_lacks(const std::string& runtime, ProviderDescriptor& descriptor);

// With the axes that are the same wherever a remote guest runs.
ProviderDescriptor remote_descriptor(std::vector<Feature> features);

}  // namespace provost
