// The protocol that a client can ask for on POST /v1/operations, POST /v1/operations/ID/attach and
// POST /v1/runs, to run a command as if it were local. After the 101 reply both directions carry
// the frames of base/frame.h, all on channel 0. A client ignores a frame type that it does not
// know.
//
//   an operation:  accepted, then output and allowances, then observation
//   a Run:         for each step that is reached, `step` and that operation's frames; then report
//
// A `problem` can come at any point and ends the stream. Hanging up cancels the operation, unless
// it is replayed or detachable, and never ends its input.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fields.h"

namespace provost {

inline constexpr std::string_view stream_protocol = "provost-stream/1";

enum class ServerFrame : std::uint8_t {
  accepted = 1,     // an Acceptance; again for each approval that a running step waits for
  standard_output,  // bytes
  standard_error,   // bytes
  input_allowance,  // in decimal, how many input bytes the client may have sent in all
  observation,      // an Observation
  problem,          // RFC 9457
  step,             // a RunStep
  report,           // a RunReport
  input_taken,      // in decimal, how many of the client's input bytes the environment has
  input_closed,     // a terminal's command has ended, and its checks take no input
};

enum class ClientFrame : std::uint8_t {
  input = 1,     // bytes, within the allowance
  end_of_input,  // on a terminal it is typed as Ctrl-D, and the input stays open
  signal,        // one byte: its number on Linux
  cancel,
  resize,  // a TerminalSize
};

struct Acceptance {
  std::string operation_id;
  std::string run_id;
  // The id was known. The first attempt is shown, and the client's frames have no effect on it.
  bool replayed = false;
  bool terminal = false;
  bool detachable = false;  // hanging up leaves it running
  bool lasting = false;     // it outlives the daemon, and can be attached to under the next one
  // Where the output that follows starts, and how much standard output there was already.
  std::uint64_t stdout_offset = 0;
  std::uint64_t stderr_offset = 0;
  std::uint64_t stdout_bytes = 0;
  std::optional<std::string> approval_id;  // for which it is waiting

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("run_id", self.run_id);
    field("replayed", self.replayed);
    field("terminal", self.terminal);
    field("detachable", self.detachable);
    field("lasting", self.lasting);
    field("stdout_offset", self.stdout_offset);
    field("stderr_offset", self.stderr_offset);
    field("stdout_bytes", self.stdout_bytes);
    field("approval_id", self.approval_id);
  }
};

}  // namespace provost
