// Handing over, shown on the SSH agent's socket. Capture needs a sandbox, and is tested in
// tests/e2e.

#include "guest/outbound.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include <array>

#include <gtest/gtest.h>

#include "base/frame.h"
#include "base/unix_socket.h"
#include "contract/guest_protocol.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

class Handover : public testing::Test {
 public:
  ScratchFolder folder;
  std::string outbox;
  Outbound outbound{{}, listen_on_path(folder / "agent"), outbox};
  Descriptor client = connect_to_path(folder / "agent");

  // As a turn of the guest's loop would. False if it was not willing to accept.
  bool take_turn() {
    std::array<pollfd, Outbound::socket_count> sockets{};
    outbound.watch(sockets);
    sockets.back().revents = sockets.back().fd < 0 ? 0 : POLLIN;
    outbound.serve(sockets);
    return sockets.back().fd >= 0;
  }
};

TEST_F(Handover, NothingMoreIsAcceptedUntilTheDaemonHasRoom) {
  const auto [ours, daemon] = make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
  FrameDecoder decoder;
  const std::string filler = encode_frame(GuestFrame::standard_output, std::string(1000, 'x'));
  while (send(ours.get(), filler.data(), filler.size(), 0) > 0) {
  }
  EXPECT_TRUE(take_turn());
  outbound.hand_over(ours.get());
  EXPECT_FALSE(take_turn());
  EXPECT_FALSE(outbound.drain());

  std::vector<Descriptor> sockets;
  while (wait_readable(daemon.get(), Duration::zero())) {
    decoder.feed_from(daemon.get(), sockets);
    outbound.hand_over(ours.get());
  }
  EXPECT_EQ(sockets.size(), 1);
  EXPECT_TRUE(outbound.drain());
}

TEST_F(Handover, WithoutFreeDescriptorsTheGuestRestsAndThenGoesOn) {
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  int turns = 0;
  while (turns < 1000 && take_turn()) {
    ++turns;
  }
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_LT(turns, 1000);
  EXPECT_FALSE(outbound.has_handover());

  while (!take_turn()) {
  }
  EXPECT_TRUE(outbound.has_handover());
}

}  // namespace
}  // namespace provost
