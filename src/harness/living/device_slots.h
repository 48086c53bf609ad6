// Who holds which of the operator's device slots. Safe to use from many threads.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "contract/operator_settings.h"

namespace provost {

class DeviceSlots {
 public:
  explicit DeviceSlots(std::function<std::shared_ptr<const OperatorSettings>()> settings)
      : settings_(std::move(settings)) {}

  // One slot for each entry of `kinds`, or none at all. Returns their device files, and the same
  // ones if this environment asks again. Throws `invalid` for a kind that the config lacks, and
  // `unavailable` if too few slots are free.
  std::vector<std::string> take(const std::string& environment_id,
                                const std::vector<std::string>& kinds);

  // For what an earlier daemon gave out.
  void restore(const std::string& environment_id, const std::vector<std::string>& kinds,
               const std::vector<std::string>& paths);

  // Safe to repeat.
  void release(const std::string& environment_id);

 private:
  struct Holding {
    std::vector<std::string> kinds;
    std::vector<std::string> paths;
  };

  std::vector<DeviceSlot> free_slots(const std::string& kind, std::vector<DeviceSlot> slots) const;

  std::function<std::shared_ptr<const OperatorSettings>()> settings_;
  std::mutex mutex_;
  std::map<std::string, Holding> holdings_;
};

}  // namespace provost
