// The sending half of a stream, which can move to a new connection. Safe to use from many threads.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "contract/operation_stream.h"

namespace provost::cli {

class Uplink {
 public:
  explicit Uplink(Descriptor socket) : socket_(std::move(socket)) {}

  // False if the daemon is gone, which whoever reads from the socket will report.
  bool send(ClientFrame type, std::string_view payload = {});
  bool send_signal(int number);

  // For the thread that reads the input.

  // Waits until the daemon allows more input, and returns how much. Zero after stop_input().
  std::uint64_t await_room();
  // Waits for room as long as need be.
  void send_input(std::string_view bytes);
  void end_input();
  // Leaves the stream, after all that was sent. The reading thread then gets `reason` thrown.
  void hang_up(std::exception_ptr reason);

  // For the thread that reads from the socket.

  int socket() const { return socket_.get(); }
  void allow_input(std::uint64_t total);
  void note_input_taken(std::uint64_t total);
  void stop_input();
  void rethrow_reason_for_hang_up();
  // Returns whether all input that was sent is known to have reached the command.
  bool disconnect();
  // `repeats_end`: an end of input that was sent on the last connection is sent again.
  void connect(Descriptor socket, bool repeats_end);

 private:
  bool write_frame(ClientFrame type, std::string_view payload);

  // Held for the whole of a write, and taken before `mutex_`.
  std::mutex write_mutex_;
  Descriptor socket_;
  std::string frame_;

  std::mutex mutex_;
  std::condition_variable room_changed_;
  // These three count on the present connection.
  std::uint64_t allowance_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t taken_ = 0;
  bool input_has_ended_ = false;
  bool input_is_stopped_ = false;
  std::exception_ptr reason_for_hang_up_;
};

}  // namespace provost::cli
