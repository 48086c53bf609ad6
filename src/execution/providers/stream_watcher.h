// One thread that reads the streams of all living guests, so that an idle one holds none.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "base/descriptor.h"

namespace provost {

class StreamWatcher {
 public:
  StreamWatcher();
  StreamWatcher(const StreamWatcher&) = delete;
  StreamWatcher& operator=(const StreamWatcher&) = delete;
  ~StreamWatcher();

  // Calls `read` whenever the stream is readable, and rarely when it is not, until `read` returns
  // false. The stream must stay open as long as `read` exists. `read` must not block or throw.
  void watch(int stream, std::function<bool()> read);

 private:
  void serve();

  Descriptor events_;
  Wakeup stopping_;
  std::mutex mutex_;
  std::map<int, std::function<bool()>> readers_;  // only the thread erases
  std::jthread thread_;                           // starts with the first stream
};

}  // namespace provost
