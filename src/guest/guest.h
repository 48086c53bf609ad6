// The guest is PID 1 of an environment. It runs the daemon's commands, one at a time, on a single
// thread that never blocks, so it keeps deadlines whatever the daemon or the command does.
#pragma once

#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/frame.h"
#include "contract/guest_protocol.h"
#include "execution/providers/local/containment/contain.h"
#include "guest/disk_meter.h"
#include "guest/folder_renames.h"
#include "guest/outbound.h"
#include "guest/running_command.h"

namespace provost {

class Guest {
 public:
  Guest(int daemon, Containment containment);

  // Returns when the daemon has gone.
  void serve();

 private:
  int time_to_wait() const;
  bool receive();
  void handle(const Frame& frame);
  void reap();
  void report_end();
  bool flush();

  int daemon_;
  GuestSettings settings_;
  FolderRenames renames_;
  DiskMeter disk_;
  Descriptor child_signals_;
  FrameDecoder decoder_;
  std::string outbox_;
  Outbound outbound_;
  std::optional<RunningCommand> command_;
  bool processes_are_gone_ = false;  // the command waits only for its last connections to leave
};

}  // namespace provost
