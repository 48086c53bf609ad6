// The guest's end of the stream to the daemon and, in a living environment, to each later daemon.
#pragma once

#include <poll.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/frame.h"

namespace provost {

class DaemonLink {
 public:
  static constexpr std::size_t socket_count = 2;

  // The owner keeps the stream, for a last word after a failure.
  explicit DaemonLink(Descriptor& stream);

  bool is_connected() const { return static_cast<bool>(stream_); }
  int stream() const { return stream_.get(); }
  // Frames that wait to be sent.
  std::string& outbox() { return outbox_; }

  // The first watched socket is the stream, and the second is ready for accept().
  void watch(std::span<pollfd, socket_count> sockets, bool has_more_to_send) const;

  // Both are false when the daemon has gone.
  bool receive(const std::function<void(const Frame&)>& handle);
  bool flush();

  // Those that came with the frame that is being handled.
  std::vector<Descriptor> take_descriptors(std::size_t count);

  // With a `key_hash`, it is a door (door.h).
  void listen_on(Descriptor listener, std::string key_hash);
  // Empty if no daemon is waiting.
  Descriptor accept();
  // An empty stream only drops the present one.
  void switch_to(Descriptor stream);

  // Gives back the memory that heavy traffic took.
  void shrink();

 private:
  Descriptor& stream_;
  Descriptor listener_;
  std::string key_hash_;
  FrameDecoder decoder_;
  std::vector<Descriptor> descriptors_;
  std::string outbox_;
};

}  // namespace provost
