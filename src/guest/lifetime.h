// When a living guest has no more reason to be there: it has expired, or its files are gone.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/time.h"

namespace provost {

class Lifetime {
 public:
  using Clock = std::chrono::steady_clock;

  // A removal in that folder sends SIGIO, where the kernel can.
  explicit Lifetime(const std::string& storage_folder);

  void set_expiry(std::optional<Time> expires_at) { expires_at_ = expires_at; }
  bool has_expired() const { return expires_at_ && now() >= *expires_at_; }

  void note_removal();
  // Looks only when that is due.
  bool has_lost_files();

  Clock::time_point next_step() const;

 private:
  Descriptor storage_;
  std::chrono::seconds look_interval_;
  Clock::time_point next_look_;
  std::optional<Time> expires_at_;
};

}  // namespace provost
