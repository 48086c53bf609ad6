#include "harness/living/device_slots.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace provost {
namespace {

bool has(const std::vector<std::string>& paths, const std::string& path) {
  return std::ranges::find(paths, path) != paths.end();
}

}  // namespace

std::vector<std::string> DeviceSlots::take(const std::string& environment_id,
                                           const std::vector<std::string>& kinds) {
  if (kinds.empty()) {
    return {};
  }
  const std::shared_ptr<const OperatorSettings> settings = settings_();
  const std::scoped_lock lock(mutex_);
  if (const auto held = holdings_.find(environment_id); held != holdings_.end()) {
    return held->second.paths;
  }
  std::map<std::string, std::size_t> wanted;
  for (const std::string& kind : kinds) {
    ++wanted[kind];
  }
  Holding holding{kinds};
  for (const auto& [kind, count] : wanted) {
    const auto configured = settings->devices.find(kind);
    if (configured == settings->devices.end()) {
      throw Error(ErrorKind::invalid, "there is no device " + in_backticks(kind) +
                                          "; `devices` in config.yaml lists the slots of each");
    }
    const std::vector<DeviceSlot> free = free_slots(kind, configured->second);
    if (free.size() < count) {
      throw Error(ErrorKind::unavailable, "the device " + in_backticks(kind) + " has " +
                                              count_of(free.size(), "free slot") + " of " +
                                              std::to_string(configured->second.size()) +
                                              ", and this needs " + std::to_string(count) +
                                              "; wait, or destroy an environment that holds one");
    }
    for (const DeviceSlot& slot : std::span(free).first(count)) {
      for (const std::string& path : slot) {
        if (!has(holding.paths, path)) {
          holding.paths.push_back(path);
        }
      }
    }
  }
  return holdings_.emplace(environment_id, std::move(holding)).first->second.paths;
}

void DeviceSlots::restore(const std::string& environment_id, const std::vector<std::string>& kinds,
                          const std::vector<std::string>& paths) {
  if (!paths.empty()) {
    const std::scoped_lock lock(mutex_);
    holdings_[environment_id] = {kinds, paths};
  }
}

void DeviceSlots::release(const std::string& environment_id) {
  const std::scoped_lock lock(mutex_);
  holdings_.erase(environment_id);
}

// Holders are matched by their files and not by position, since the config may have been edited
// meanwhile. Slots can share files, such as a driver's control device, so the best match counts.
std::vector<DeviceSlot> DeviceSlots::free_slots(const std::string& kind,
                                                std::vector<DeviceSlot> slots) const {
  for (const auto& entry : holdings_) {
    const Holding& holding = entry.second;
    const auto shared_files = [&](const DeviceSlot& slot) {
      return std::ranges::count_if(slot,
                                   [&](const auto& path) { return has(holding.paths, path); });
    };
    for (auto count = std::ranges::count(holding.kinds, kind); count > 0; --count) {
      const auto best = std::ranges::max_element(slots, {}, shared_files);
      if (best != slots.end() && shared_files(*best) > 0) {
        slots.erase(best);
      }
    }
  }
  return slots;
}

}  // namespace provost
