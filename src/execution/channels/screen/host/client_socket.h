// The socket of one attached client: messages come in, each ended by a zero byte, and frames go
// out. Nothing here waits, so a client that stalls holds up no step.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "contract/screen_protocol.h"

namespace provost {

class ClientSocket {
 public:
  // `poller` is an epoll descriptor. It is readable whenever transfer() has something to do.
  ClientSocket(Descriptor socket, int poller);
  ClientSocket(const ClientSocket&) = delete;
  ClientSocket& operator=(const ClientSocket&) = delete;
  ~ClientSocket();

  void send(ScreenFrame type, std::string_view payload);
  // Writes what waits, and returns the messages that have arrived.
  std::vector<std::string> transfer();

  // No more will come: the client has left, or is too far behind.
  bool has_ended() const { return has_ended_; }
  bool is_flushed() const { return output_.empty(); }
  // Empty if nobody reads from it any more.
  Descriptor release();

 private:
  void flush();
  std::size_t backlog() const { return output_.size() - sent_; }

  Descriptor socket_;
  int poller_;
  std::uint32_t watched_ = 0;
  std::string input_;
  std::string output_;
  std::size_t sent_ = 0;
  bool has_ended_ = false;
};

}  // namespace provost
