// The input and output of an operation's command: what it reads, and the log that its output goes
// to and that callers follow.
#pragma once

#include <functional>
#include <string>

#include "base/hash.h"
#include "execution/channels/shell/command_log.h"
#include "harness/live_operation.h"

namespace provost {

class CommandStreams {
 public:
  CommandStreams(BlobStore& blobs, std::function<SharedPatterns()> secrets,
                 std::string spool_prefix, LiveOperation& live)
      : log_(blobs, std::move(secrets), std::move(spool_prefix)), live_(live) {}

  // For a command that outlives the daemon. A write that fails is repeated for a minute, or throws
  // Detached once the daemon `is_stopping`.
  void make_lasting(std::function<bool()> is_stopping);
  // Has the guest keep each stream until that is 16 MiB long, for a replica that has none of it.
  void make_movable() { is_movable_ = true; }
  // Goes on with the output that an earlier daemon logged.
  void take_up();

  // The command reads `given` if there is that, or else what callers send if `is_streamed`.
  CommandLinks links(const std::string* given, bool is_streamed);

  // The command has ended so.
  ExecutionResult finish(const Ending& ending, std::size_t excerpt_size);
  // Adds the output to the operation's artifacts, however the command has ended.
  void save(Operation& operation);
  // The outcome is recorded.
  void forget() { log_.forget_marks(); }

 private:
  InputSource streamed_input();
  void announce_output();

  CommandLog log_;
  LiveOperation& live_;
  bool is_lasting_ = false;
  bool is_movable_ = false;
  bool is_taken_up_ = false;
  Sha256 input_hash_;
  bool has_streamed_input_ = false;
};

}  // namespace provost
