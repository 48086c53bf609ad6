// The guest is PID 1 of an environment. It runs the daemon's commands, one at a time, on a single
// thread that never blocks, so it keeps deadlines whatever the daemon or the command does.
#pragma once

#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/frame.h"
#include "contract/guest_protocol.h"
#include "guest/disk_meter.h"
#include "guest/folder_renames.h"
#include "guest/running_command.h"

namespace provost {

class Guest {
 public:
  Guest(int daemon, GuestSettings settings, Descriptor renames);

  // Returns when the daemon has gone.
  void serve();

 private:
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
  std::optional<RunningCommand> command_;
};

}  // namespace provost
