// An operation while the chain works on it: the place where callers follow its output, feed its
// input and wait for its outcome. Safe to use from any thread.
//
// Output goes to files and followers read from offsets, so a slow follower delays nobody and costs
// no memory.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/units.h"
#include "contract/command.h"
#include "contract/operation.h"

namespace provost {

class MessageLine;

class LiveOperation {
 public:
  // Streamed input that the command has not taken yet is held up to this size.
  static constexpr std::size_t input_window = 2 * mebibyte;

  struct Progress {
    std::array<std::uint64_t, 2> output_bytes{};  // by Stream
    // A caller may have sent this many input bytes in all. Zero until the command has started.
    std::uint64_t input_allowance = 0;
    std::size_t input_waiting = 0;           // bytes that the command has not taken yet
    bool input_is_open = false;              // it takes streamed input, and that has not ended
    bool finished = false;                   // no more output will come, and wait() returns at once
    std::optional<std::string> approval_id;  // for as long as it is parked for that
    std::optional<int> pid;                  // of a command in a living environment, as seen there
  };

  LiveOperation(std::string operation_id, std::string run_id);

  const std::string& operation_id() const { return operation_id_; }
  const std::string& run_id() const { return run_id_; }

  // For callers.

  // The result is woken whenever progress() changes, for as long as the caller keeps it.
  std::shared_ptr<const Wakeup> watch();
  Progress progress() const;
  // Fewer bytes than `size` only at the end of what is there so far.
  std::string read_output(Stream stream, std::uint64_t offset, std::size_t size) const;
  // Throws `invalid` beyond the allowance.
  void write_input(std::string_view bytes);
  // For callers that take turns, each of which keeps `input_waiting` within the window. False, and
  // without effect, after the end of the input.
  bool offer_input(std::string_view bytes);
  void close_input();
  // What a person does to end the input of a terminal, which stays open for the next one.
  void type_end_of_input();
  // Lets others see that the input is open before the command has started.
  void expect_input();
  Interrupts& interrupts() { return interrupts_; }
  // Of a CDP client. It is made at the first call.
  std::shared_ptr<MessageLine> message_line();
  // The recorded outcome. Throws if the chain could not record one.
  std::shared_ptr<const Operation> wait() const;

  // For the chain.

  // The stream has `size` bytes now, in the open `file`.
  void announce_output(Stream stream, int file, std::uint64_t size);
  // The same for output that is stored already. `open` is called if somebody reads it.
  void announce_stored_output(Stream stream, std::uint64_t size, std::function<Descriptor()> open);
  void announce_pid(int pid);
  void await_approval(std::optional<std::string> approval_id);
  std::optional<std::string> take_input(std::size_t at_most);
  void finish(std::shared_ptr<const Operation> outcome);
  void fail(std::exception_ptr failure);

 private:
  void queue_input(std::string_view bytes);
  void wake_watchers();

  std::string operation_id_;
  std::string run_id_;
  Interrupts interrupts_;

  mutable std::mutex mutex_;
  mutable std::condition_variable finished_;
  std::vector<std::weak_ptr<const Wakeup>> watchers_;
  Progress progress_;
  mutable std::array<Descriptor, 2> output_files_;
  std::array<std::function<Descriptor()>, 2> output_openers_;
  std::deque<std::string> input_;
  std::size_t taken_of_first_ = 0;
  bool input_is_mid_line_ = false;
  std::uint64_t input_received_ = 0;
  bool input_closed_ = false;
  std::shared_ptr<const Operation> outcome_;
  std::exception_ptr failure_;
  std::shared_ptr<MessageLine> message_line_;
};

}  // namespace provost
