#include "cli/uplink.h"

#include <sys/socket.h>

#include <algorithm>

#include "base/error.h"
#include "base/frame.h"
#include "base/http/socket.h"

namespace provost::cli {

bool Uplink::send(ClientFrame type, std::string_view payload) {
  const std::scoped_lock writing(write_mutex_);
  return write_frame(type, payload);
}

bool Uplink::send_signal(int number) {
  return send(ClientFrame::signal, std::string(1, static_cast<char>(number)));
}

std::uint64_t Uplink::await_room() {
  std::unique_lock lock(mutex_);
  room_changed_.wait(lock, [&] { return input_is_stopped_ || allowance_ > sent_; });
  return input_is_stopped_ ? 0 : allowance_ - sent_;
}

void Uplink::send_input(std::string_view bytes) {
  while (!bytes.empty() && await_room() > 0) {
    const std::scoped_lock writing(write_mutex_);
    std::unique_lock lock(mutex_);
    // The room is gone if the connection was lost just now.
    const std::string_view part = bytes.substr(0, allowance_ - sent_);
    sent_ += part.size();
    lock.unlock();
    if (!part.empty()) {
      write_frame(ClientFrame::input, part);
    }
    bytes.remove_prefix(part.size());
  }
}

void Uplink::end_input() {
  const std::scoped_lock writing(write_mutex_);
  std::unique_lock lock(mutex_);
  if (input_is_stopped_) {
    return;
  }
  input_has_ended_ = true;
  lock.unlock();
  write_frame(ClientFrame::end_of_input, {});
}

void Uplink::hang_up(std::exception_ptr reason) {
  const std::scoped_lock locks(write_mutex_, mutex_);
  reason_for_hang_up_ = std::move(reason);
  shutdown(socket_.get(), SHUT_WR);
}

void Uplink::allow_input(std::uint64_t total) {
  const std::scoped_lock lock(mutex_);
  allowance_ = std::max(allowance_, total);
  room_changed_.notify_one();
}

void Uplink::note_input_taken(std::uint64_t total) {
  const std::scoped_lock lock(mutex_);
  taken_ = total;
}

void Uplink::stop_input() {
  const std::scoped_lock lock(mutex_);
  input_is_stopped_ = true;
  room_changed_.notify_one();
}

void Uplink::rethrow_reason_for_hang_up() {
  const std::scoped_lock lock(mutex_);
  if (reason_for_hang_up_) {
    std::rethrow_exception(reason_for_hang_up_);
  }
}

bool Uplink::disconnect() {
  // Ends a write that blocks.
  shutdown(socket_.get(), SHUT_RDWR);
  const std::scoped_lock locks(write_mutex_, mutex_);
  socket_.close();
  const bool all_arrived = taken_ == sent_;
  allowance_ = sent_ = taken_ = 0;
  return all_arrived;
}

void Uplink::connect(Descriptor socket, bool repeats_end) {
  const std::scoped_lock locks(write_mutex_, mutex_);
  socket_ = std::move(socket);
  if (reason_for_hang_up_) {
    std::rethrow_exception(reason_for_hang_up_);
  }
  if (input_has_ended_ && repeats_end) {
    write_frame(ClientFrame::end_of_input, {});
  }
}

bool Uplink::write_frame(ClientFrame type, std::string_view payload) {
  if (!socket_) {
    return false;
  }
  frame_.clear();
  append_frame(frame_, {.type = static_cast<std::uint8_t>(type), .payload = payload});
  try {
    http::send_all(socket_.get(), frame_);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace provost::cli
