#include "harness/live_operation.h"

#include "base/error.h"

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
  input_received_ += bytes.size();
  input_ += bytes;
  interrupts_.wakeup().wake();
}

void LiveOperation::close_input() {
  const std::scoped_lock lock(mutex_);
  input_closed_ = true;
  interrupts_.wakeup().wake();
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

std::optional<std::string> LiveOperation::take_input(std::size_t at_most) {
  const std::scoped_lock lock(mutex_);
  if (input_.empty() && input_closed_) {
    return std::nullopt;
  }
  std::string bytes = input_.substr(0, at_most);
  input_.erase(0, bytes.size());
  const std::uint64_t allowance = input_received_ - input_.size() + input_window;
  if (std::exchange(progress_.input_allowance, allowance) != allowance) {
    wake_watchers();
  }
  return bytes;
}

void LiveOperation::finish(std::shared_ptr<const Operation> outcome) {
  const std::scoped_lock lock(mutex_);
  outcome_ = std::move(outcome);
  progress_.finished = true;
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
