// The guest is PID 1 of an environment. It runs the daemon's commands on a single thread that never
// blocks, so it keeps deadlines whatever the daemon or a command does.
#pragma once

#include <optional>
#include <vector>

#include "contract/guest_protocol.h"
#include "execution/providers/local/containment/contain.h"
#include "guest/command_table.h"
#include "guest/daemon_link.h"
#include "guest/disk_warden.h"
#include "guest/folder_renames.h"
#include "guest/freezer.h"
#include "guest/lifetime.h"

namespace provost {

class Guest {
 public:
  // A later daemon's stream takes the place of `daemon`.
  Guest(Descriptor& daemon, Containment containment);

  // Returns when the daemon has gone or, in a living environment, when that has no future or is
  // told to stand down.
  void serve();

 private:
  using Clock = std::chrono::steady_clock;

  bool is_living() const { return lifetime_.has_value(); }
  void wait();
  void serve_descriptors();
  void handle(const Frame& frame);
  void live_on(const Frame& frame);
  void reap();
  void advance_living();
  void report_activity();
  void answer(std::uint32_t channel, std::string_view failure = {});
  void answer_freeze_requests(std::string_view failure = {});
  void switch_daemon(Descriptor stream);
  void greet();
  void flush();

  DaemonLink link_;
  GuestSettings settings_;
  FolderRenames renames_;
  DiskMeter disk_;
  Descriptor signals_;
  Outbound outbound_;
  Surroundings around_;
  CommandTable commands_;
  std::vector<pollfd> watched_;

  bool is_remote_;

  // Only a living environment uses these.
  std::optional<Lifetime> lifetime_;
  DiskWarden warden_;
  Freezer freezer_;
  std::vector<std::uint32_t> freeze_requests_;
  std::optional<GuestActivity> reported_activity_;
  bool stands_down_ = false;
  Clock::time_point shrink_at_ = Clock::time_point::max();
};

}  // namespace provost
