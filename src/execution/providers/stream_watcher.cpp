#include "execution/providers/stream_watcher.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace provost {
namespace {

int add_to(const Descriptor& events, int descriptor) {
  epoll_event wanted{.events = EPOLLIN, .data = {.fd = descriptor}};
  return epoll_ctl(events.get(), EPOLL_CTL_ADD, descriptor, &wanted);
}

}  // namespace

StreamWatcher::StreamWatcher()
    : events_(check_call(epoll_create1(EPOLL_CLOEXEC), "make an epoll instance")) {
  check_call(add_to(events_, stopping_.descriptor()), "watch an eventfd");
}

StreamWatcher::~StreamWatcher() {
  stopping_.wake();
}

void StreamWatcher::watch(int stream, std::function<bool()> read) {
  const std::scoped_lock lock(mutex_);
  if (!thread_.joinable()) {
    thread_ = std::jthread([this] { serve(); });
  }
  check_call(add_to(events_, stream), "watch an environment");
  readers_[stream] = std::move(read);
}

void StreamWatcher::serve() {
  while (true) {
    std::array<epoll_event, 64> ready{};
    const int count = epoll_wait(events_.get(), ready.data(), ready.size(), -1);
    for (const epoll_event& event : std::span(ready).first(std::max(count, 0))) {
      const int stream = event.data.fd;
      if (stream == stopping_.descriptor()) {
        return;
      }
      std::unique_lock lock(mutex_);
      const auto reader = readers_.find(stream);
      lock.unlock();
      if (!reader->second()) {
        epoll_ctl(events_.get(), EPOLL_CTL_DEL, stream, nullptr);
        lock.lock();
        const auto finished = readers_.extract(reader);
        lock.unlock();
      }
    }
  }
}

}  // namespace provost
