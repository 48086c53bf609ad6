#include "harness/live_operation.h"

#include "base/error.h"
#include "harness/screen/message_line.h"

namespace provost {

LiveOperation::LiveOperation(std::string operation_id, std::string run_id)
    : operation_id_(std::move(operation_id)), run_id_(std::move(run_id)) {}

std::shared_ptr<const Wakeup> LiveOperation::watch() {
  auto wakeup = std::make_shared<const Wakeup>();
  const std::scoped_lock lock(mutex_);
  std::erase_if(watchers_, [](const auto& watcher) { return watcher.expired(); });
  watchers_.push_back(wakeup);
  return wakeup;
}

LiveOperation::Progress LiveOperation::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

std::string LiveOperation::read_output(Stream stream, std::uint64_t offset,
                                       std::size_t size) const {
  const auto index = static_cast<std::size_t>(stream);
  std::unique_lock lock(mutex_);
  const std::uint64_t end = progress_.output_bytes.at(index);
  if (offset >= end) {
    return "";
  }
  Descriptor& file = output_files_.at(index);
  if (!file) {
    file = output_openers_.at(index)();
  }
  // Once open, the file stays so for as long as this object lives.
  lock.unlock();
  return read_at(file.get(), offset, std::min<std::uint64_t>(size, end - offset));
}

void LiveOperation::write_input(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  if (input_closed_ || input_received_ + bytes.size() > progress_.input_allowance) {
    throw Error(ErrorKind::invalid, "input was sent beyond its allowance or after its end");
  }
  queue_input(bytes);
}

bool LiveOperation::offer_input(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  if (!input_closed_) {
    queue_input(bytes);
  }
  return !input_closed_;
}

void LiveOperation::type_end_of_input() {
  const std::scoped_lock lock(mutex_);
  // In the middle of a line, the first Ctrl-D only hands that line over.
  queue_input(input_is_mid_line_ ? "\x04\x04" : "\x04");
}

void LiveOperation::expect_input() {
  const std::scoped_lock lock(mutex_);
  progress_.input_is_open = !input_closed_ && !progress_.finished;
}

void LiveOperation::queue_input(std::string_view bytes) {
  constexpr std::size_t small_block = 16 * kibibyte;
  if (bytes.empty()) {
    return;
  }
  if (!input_.empty() && input_.back().size() + bytes.size() <= small_block) {
    input_.back() += bytes;
  } else {
    input_.emplace_back(bytes);
  }
  input_received_ += bytes.size();
  progress_.input_waiting += bytes.size();
  input_is_mid_line_ = std::string_view("\n\r\x04").find(bytes.back()) == std::string_view::npos;
  interrupts_.wakeup().wake();
}

void LiveOperation::close_input() {
  const std::scoped_lock lock(mutex_);
  input_closed_ = true;
  progress_.input_is_open = false;
  wake_watchers();
  interrupts_.wakeup().wake();
}

std::shared_ptr<MessageLine> LiveOperation::message_line() {
  const std::scoped_lock lock(mutex_);
  if (!message_line_) {
    message_line_ = std::make_shared<MessageLine>();
  }
  return message_line_;
}

std::shared_ptr<const Operation> LiveOperation::wait() const {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return progress_.finished; });
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  return outcome_;
}

void LiveOperation::announce_output(Stream stream, int file, std::uint64_t size) {
  const auto index = static_cast<std::size_t>(stream);
  const std::scoped_lock lock(mutex_);
  if (!output_files_.at(index)) {
    output_files_.at(index) = duplicate(file);
  }
  progress_.output_bytes.at(index) = size;
  wake_watchers();
}

void LiveOperation::announce_stored_output(Stream stream, std::uint64_t size,
                                           std::function<Descriptor()> open) {
  const auto index = static_cast<std::size_t>(stream);
  const std::scoped_lock lock(mutex_);
  output_openers_.at(index) = std::move(open);
  progress_.output_bytes.at(index) = size;
}

void LiveOperation::announce_pid(int pid) {
  const std::scoped_lock lock(mutex_);
  progress_.pid = pid;
  wake_watchers();
}

void LiveOperation::await_approval(std::optional<std::string> approval_id) {
  const std::scoped_lock lock(mutex_);
  progress_.approval_id = std::move(approval_id);
  wake_watchers();
}

std::optional<std::string> LiveOperation::take_input(std::size_t at_most) {
  const std::scoped_lock lock(mutex_);
  if (input_.empty() && input_closed_) {
    return std::nullopt;
  }
  std::string bytes;
  if (!input_.empty()) {
    std::string& first = input_.front();
    const bool takes_rest = first.size() - taken_of_first_ <= at_most;
    bytes = takes_rest && taken_of_first_ == 0 ? std::move(first)
                                               : first.substr(taken_of_first_, at_most);
    taken_of_first_ = takes_rest ? 0 : taken_of_first_ + at_most;
    if (takes_rest) {
      input_.pop_front();
    }
  }
  progress_.input_waiting -= bytes.size();
  progress_.input_is_open = !input_closed_;
  const std::uint64_t allowance = input_received_ - progress_.input_waiting + input_window;
  if (std::exchange(progress_.input_allowance, allowance) != allowance) {
    wake_watchers();
  }
  return bytes;
}

void LiveOperation::finish(std::shared_ptr<const Operation> outcome) {
  const std::scoped_lock lock(mutex_);
  outcome_ = std::move(outcome);
  progress_.finished = true;
  progress_.input_is_open = false;
  finished_.notify_all();
  wake_watchers();
}

void LiveOperation::fail(std::exception_ptr failure) {
  {
    const std::scoped_lock lock(mutex_);
    failure_ = std::move(failure);
  }
  finish(nullptr);
}

void LiveOperation::wake_watchers() {
  for (const auto& watcher : watchers_) {
    if (const auto wakeup = watcher.lock()) {
      wakeup->wake();
    }
  }
}

}  // namespace provost
