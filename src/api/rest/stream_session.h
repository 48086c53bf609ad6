// The server's end of contract/operation_stream.h. One thread serves both directions, and keeps
// reading signals while the client is not taking output.
#pragma once

#include <cstdint>
#include <exception>
#include <string>

#include "api/rest/call.h"
#include "api/rest/output_cursor.h"
#include "base/frame.h"
#include "contract/operation_stream.h"

namespace provost::rest {

// Throws `invalid` for another version of the protocol. An offer of some other protocol, such as
// h2c, is passed over.
bool asks_for_stream(const http::Head& request);

inline constexpr int highest_signal = 64;
void validate_terminal_size(const TerminalSize& size);

class StreamSession {
 public:
  struct Wishes {
    bool input = false;
    bool output = true;
    bool waits_for_approval = true;
    bool terminal = false;
    bool detachable = false;
    bool lasting = false;
    bool attaches = false;  // its frames count, although it did not start the operation
    OutputCursor start;

    // Sets what follows from the kind of operation. Call it once `input` is set.
    void suit(const Proposal& proposal);
  };

  // Takes the connection over.
  StreamSession(const Call& call, Wishes wishes);

  // Returns when the operation has ended and all its output is sent, or when the client is gone;
  // then it has cancelled the operation, unless that is detachable. Tells the client of a failure
  // rather than throwing it.
  void follow(const Submission& submission);

  // These only queue. Nothing is sent after a problem.
  void send(ServerFrame type, std::string_view payload);
  void send_problem(const std::exception& error);

  void flush();

 private:
  // How much the client has been told about one operation.
  struct Position {
    OutputCursor output;
    std::uint64_t input_allowance = 0;
    std::uint64_t input_received = 0;
    std::uint64_t input_taken = 0;
    bool input_has_ended = false;
    bool knows_input_is_closed = false;
  };

  // Gives the observation that ends it.
  Observation relay(const Submission& submission, Acceptance acceptance);
  void queue_news(const Submission& submission, const LiveOperation::Progress& progress,
                  Position& position);
  void queue_input_news(const LiveOperation::Progress& progress, Position& position);
  void transfer(const Wakeup& change);
  void obey(const Frame& frame, LiveOperation& operation, Position& position);
  bool has_control(const Submission& submission) const;
  void cancel_if_wanted(const Submission& submission);

  const Call& call_;
  Wishes wishes_;
  int socket_ = -1;
  FrameDecoder incoming_;
  std::string outgoing_;
  std::size_t sent_ = 0;  // of outgoing_
  bool has_ended_ = false;
  bool wants_cancel_ = false;  // lasts, so that a Run stops even if its step had just ended
};

}  // namespace provost::rest
