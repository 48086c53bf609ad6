// The client's end of contract/operation_stream.h. It makes an operation look like a local command.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "base/frame.h"
#include "base/http/client.h"
#include "cli/flag_values.h"
#include "cli/forwarders.h"
#include "cli/local_terminal.h"
#include "contract/command.h"

namespace provost::cli {

// Where an operation's input comes from, and where its output goes.
struct StreamEnds {
  bool passes_input = false;  // standard input
  // Or this, on a thread of its own. What it throws is thrown to whoever reads the stream.
  InputReader input;
  OutputSink output;  // empty: standard output and standard error
  bool wants_output = true;
  bool waits_for_approval = true;
  DetachKeys detach_keys;
  bool is_onlooker = false;  // it did not start the operation, so leaving must not harm that

  // As in "?input=true&output=true".
  std::string query() const;
};

// Asks for the stream of an operation that exists. Without offsets, the daemon chooses.
http::Tunnel attach_to(const std::string& operation_id, const StreamEnds& ends,
                       const std::optional<Offsets>& offsets);

class StreamClient {
 public:
  explicit StreamClient(http::Tunnel tunnel, StreamEnds ends = {.passes_input = true});
  StreamClient(const StreamClient&) = delete;
  StreamClient& operator=(const StreamClient&) = delete;
  ~StreamClient();

  // The next `step`, `observation` or `report` frame; its payload is valid until the next call.
  // Meanwhile output, input and signals pass through, and an operation that outlives its daemon is
  // taken up again under the next. Throws the daemon's Problem, Detached, or http::ConnectionLost
  // if an operation's outcome is left untold.
  Frame next();

  // For output that is the text of a page or a window: control characters are shown as \xNN.
  void take_output_as_text(bool is_text) { is_text_ = is_text; }

  // Makes sure that a remark starts on a line of its own, and writes it.
  void remark_after_output(const std::string& message);

 private:
  Frame next_on_this_connection();
  Frame receive();
  void reconnect(const std::string& cause);
  void accept(const Acceptance& acceptance);
  void allow_input(std::string_view total);
  void take_output(Stream stream, std::string_view bytes);
  void pass_text(Stream stream, std::size_t size);
  void pass_output(Stream stream, std::string_view bytes);
  void lend_terminal();
  void give_terminal_back() noexcept;
  [[noreturn]] void raise_problem(std::string_view json_text) const;

  StreamEnds ends_;
  std::shared_ptr<Uplink> uplink_;
  FrameDecoder incoming_;
  Acceptance acceptance_;
  Offsets offsets_{};
  std::optional<SignalForwarder> signals_;
  std::optional<InputForwarder> input_;
  std::optional<RawMode> raw_mode_;
  std::optional<ScreenModes> screen_;  // only while a terminal's output goes to a terminal
  bool awaits_raw_mode_ = false;
  bool owes_outcome_ = false;
  bool is_text_ = false;
  std::array<std::string, 2> open_line_;  // by Stream, of text
  int fruitless_connections_ = 0;         // since the last output
  std::array<bool, 2> is_broken_{};       // by Stream: its reader has gone
  std::array<bool, 2> is_mid_line_{};     // by Stream
};

}  // namespace provost::cli
