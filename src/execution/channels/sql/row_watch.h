// Bounds the memory of one row. libpq holds a whole row before it hands it over, and may read a
// gigabyte of it in one call, so a thread counts the socket's bytes and cuts the connection.
#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <thread>

#include "base/descriptor.h"

namespace provost {

class RowWatch {
 public:
  explicit RowWatch(int tcp_socket);

  void note_result() { ++results_; }
  bool has_cut_connection() const { return has_cut_connection_; }

 private:
  void watch(const std::stop_token& stop);
  std::uint64_t bytes_read() const;

  Descriptor socket_;
  Wakeup stopping_;
  std::atomic<std::uint64_t> results_ = 0;
  std::atomic<bool> has_cut_connection_ = false;
  std::jthread thread_;
};

}  // namespace provost
