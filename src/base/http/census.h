// Knows every open connection and busy worker, so that stopping can wait for them or cut them.
#pragma once

#include <sys/socket.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "base/time.h"

namespace provost::http {

class Census {
 public:
  // Returns how many connections the listener has now.
  std::size_t add(int listener, int socket) {
    const std::scoped_lock lock(mutex_);
    sockets_[listener].insert(socket);
    return sockets_[listener].size();
  }

  void remove(int listener, int socket) {
    const std::scoped_lock lock(mutex_);
    sockets_[listener].erase(socket);
  }

  void count_busy(int change) {
    const std::scoped_lock lock(mutex_);
    busy_ += change;
    busy_changed_.notify_all();
  }

  void cut_all_after(Duration patience) {
    std::unique_lock lock(mutex_);
    busy_changed_.wait_for(lock, patience, [&] { return busy_ == 0; });
    for (const auto& [listener, sockets] : sockets_) {
      for (const int socket : sockets) {
        shutdown(socket, SHUT_RDWR);
      }
    }
  }

 private:
  std::mutex mutex_;
  std::condition_variable busy_changed_;
  std::map<int, std::set<int>> sockets_;
  int busy_ = 0;
};

}  // namespace provost::http
