// The client's end of contract/operation_stream.h. It makes an operation look like a local command.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "base/frame.h"
#include "base/http/client.h"
#include "cli/uplink.h"
#include "contract/check.h"

namespace provost::cli {

class StreamClient {
 public:
  explicit StreamClient(http::Tunnel tunnel);

  // The next `step`, `observation` or `report` frame; its payload is valid until the next call.
  // Meanwhile output, input and signals pass through. Throws the daemon's Problem, or
  // http::ConnectionLost if an operation's outcome is left untold.
  Frame next();

  // Makes sure that a remark starts on a line of its own, and writes it.
  void remark_after_output(const std::string& message);

 private:
  Frame receive();
  void accept(const Acceptance& acceptance);
  void allow_input(std::string_view total);
  void pass_output(Stream stream, std::string_view bytes);
  [[noreturn]] void raise_problem(std::string_view json_text) const;

  std::shared_ptr<Uplink> uplink_;
  FrameDecoder incoming_;
  std::optional<SignalForwarder> signals_;
  std::optional<InputForwarder> input_;
  bool owes_outcome_ = false;
  std::array<bool, 2> is_broken_{};    // by Stream: its reader has gone
  std::array<bool, 2> is_mid_line_{};  // by Stream
};

}  // namespace provost::cli
