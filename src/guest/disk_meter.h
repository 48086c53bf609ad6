// Watches how much an environment's commands have written.
//
// A storage with a size of its own refuses writes, and is only asked whether it is full. On a
// shared disk the files must be added up. That is done when the disk's free space has fallen by
// enough to matter, and otherwise rarely, so that measuring stays a small part of the time.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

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
  using Clock = std::chrono::steady_clock;

  explicit DiskMeter(const GuestSettings& settings);
  DiskMeter(const DiskMeter&) = delete;
  DiskMeter& operator=(const DiskMeter&) = delete;
  ~DiskMeter();

  // Each measures more readily than the one before.
  enum class Look : std::uint8_t { if_nearly_full, quick, thorough };
  DiskLevel check(Look look = Look::quick);

  // By processes that have ended. It shows growth that the free space of a busy disk may hide.
  void note_written(std::int64_t bytes) { written_ += bytes; }

  // As last measured.
  DiskLevel level() const;
  std::int64_t measured() const { return measured_; }
  bool is_far_over() const;

  // For measuring in steps, with other work in between. Only on a shared disk.
  bool may_be_nearly_full();
  Clock::time_point next_regular_measurement() const { return next_measurement_; }
  bool is_measuring() const { return tally_ != nullptr; }
  // Starts if need be. True when the measurement is complete.
  bool measure_until(Clock::time_point pause_at);

 private:
  class Tally;

  std::int64_t free_space() const;

  Descriptor storage_;
  std::vector<std::string> other_storage_;
  std::int64_t limit_;
  bool must_measure_;
  std::int64_t measured_ = 0;
  std::int64_t growth_ = 0;   // of the whole disk, since that measurement began
  std::int64_t written_ = 0;  // likewise
  std::int64_t growth_before_tally_ = 0;
  std::int64_t written_before_tally_ = 0;
  std::int64_t last_free_;
  Clock::time_point next_measurement_;
  std::unique_ptr<Tally> tally_;
};

}  // namespace provost
