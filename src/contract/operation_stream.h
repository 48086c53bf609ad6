// The protocol that a client can ask for on POST /v1/operations and POST /v1/runs, to run a
// command as if it were local. After the 101 reply both directions carry the frames of
// base/frame.h, all on channel 0. A client ignores a frame type that it does not know.
//
//   an operation:  accepted, then output and allowances, then observation
//   a Run:         for each step that is reached, `step` and that operation's frames; then report
//
// A `problem` can come at any point and ends the stream. Hanging up cancels the operation, unless
// it is replayed.
#pragma once

#include <cstdint>
#include <string>

#include "base/fields.h"

namespace provost {

inline constexpr std::string_view stream_protocol = "provost-stream/1";

enum class ServerFrame : std::uint8_t {
  accepted = 1,     // an Acceptance
  standard_output,  // bytes
  standard_error,   // bytes
  input_allowance,  // in decimal, how many input bytes the client may have sent in all
  observation,      // an Observation
  problem,          // RFC 9457
  step,             // a RunStep
  report,           // a RunReport
};

enum class ClientFrame : std::uint8_t {
  input = 1,  // bytes, within the allowance
  end_of_input,
  signal,  // one byte: its number on Linux
  cancel,
  resize,  // a TerminalSize
};

struct Acceptance {
  std::string operation_id;
  std::string run_id;
  // The id was known. The first attempt is shown, and the client's frames have no effect on it.
  bool replayed = false;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("run_id", self.run_id);
    field("replayed", self.replayed);
  }
};

}  // namespace provost
