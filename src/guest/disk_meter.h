// Watches how much an environment's commands have written.
//
// A storage with a size of its own refuses writes, and is only asked whether it is full. On a
// shared disk the files must be added up. That is done when the disk's free space has fallen by
// enough to matter, and otherwise rarely, so that measuring stays a small part of the time.
#pragma once

#include <chrono>
#include <cstdint>

#include "base/descriptor.h"
#include "contract/guest_protocol.h"

namespace provost {

enum class DiskLevel : std::uint8_t {
  has_room,
  full,     // at the limit: a write has probably been refused
  overrun,  // beyond it, and only stopping the command helps
};

class DiskMeter {
 public:
  explicit DiskMeter(const GuestSettings& settings);

  enum class Look : std::uint8_t { quick, thorough };
  DiskLevel check(Look look = Look::quick);

 private:
  using Clock = std::chrono::steady_clock;

  std::int64_t free_space() const;

  Descriptor storage_;
  std::int64_t limit_;
  bool must_measure_;
  std::int64_t measured_ = 0;
  std::int64_t growth_ = 0;  // of the whole disk, since then
  std::int64_t last_free_;
  Clock::time_point next_measurement_;
};

}  // namespace provost
