#include "execution/providers/ferry/ferry.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/ids.h"
#include "base/unix_socket.h"
#include "contract/guest_protocol.h"

namespace provost {
namespace {

// An end of a ferry, and the sockets at which a test plays its two neighbours.
struct Shore {
  explicit Shore(Ferry::End end, Descriptor link) {
    auto [own, fed] = make_socket_pair(SOCK_STREAM);
    stream = std::move(own);
    set_nonblocking(stream.get());
    ferry.emplace(end, FerryLink{std::move(link)}, std::move(fed));
  }

  Descriptor stream;
  std::optional<Ferry> ferry;
};

class Crossing {
 public:
  Crossing() : Crossing(make_socket_pair(SOCK_STREAM)) {}

  void settle() {
    for (bool is_busy = true; is_busy;) {
      is_busy = false;
      for (Shore* shore : {&relay, &daemon}) {
        if (shore->ferry && wait_readable(shore->ferry->descriptor(), Duration::zero())) {
          is_busy = true;
          if (!shore->ferry->turn()) {
            shore->ferry.reset();
          }
        }
      }
    }
  }

  // The client's socket, and the one that the daemon gets.
  std::pair<Descriptor, Descriptor> connect() {
    auto [client, accepted] = make_socket_pair(SOCK_STREAM);
    send_with_descriptors(relay.stream.get(), encode_frame(GuestFrame::connection, "to"),
                          std::array{accepted.get()});
    accepted.close();
    settle();
    FrameDecoder decoder;
    std::vector<Descriptor> handed;
    decoder.feed_from(daemon.stream.get(), handed);
    EXPECT_EQ(decoder.next().value().payload, "to");
    set_nonblocking(client.get());
    set_nonblocking(handed.at(0).get());
    return {std::move(client), std::move(handed.at(0))};
  }

  // What arrives at `to` until its end, while `bytes` are written to `from`.
  std::string pass(std::string_view bytes, const Descriptor& from, const Descriptor& to) {
    std::string arrived;
    std::string block(100'000, '\0');
    for (ssize_t count = -1; count != 0;) {
      bytes.remove_prefix(
          std::max<ssize_t>(send(from.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), 0));
      if (bytes.empty()) {
        shutdown(from.get(), SHUT_WR);
      }
      settle();
      count = read(to.get(), block.data(), block.size());
      arrived.append(block.data(), std::max<ssize_t>(count, 0));
    }
    return arrived;
  }

  Shore relay;
  Shore daemon;

 private:
  explicit Crossing(std::pair<Descriptor, Descriptor> link)
      : relay(Ferry::End::relay, std::move(link.first)),
        daemon(Ferry::End::daemon, std::move(link.second)) {
    std::signal(SIGPIPE, SIG_IGN);
  }
};

TEST(Ferry, AConnectionCarriesBothWaysAndEndsEachByItself) {
  Crossing crossing;
  const auto [client, server] = crossing.connect();
  const std::string request = random_bytes(3 * ferry_window);
  const std::string reply = random_bytes(3 * ferry_window);
  EXPECT_TRUE(crossing.pass(request, client, server) == request);
  EXPECT_TRUE(crossing.pass(reply, server, client) == reply);
}

TEST(Ferry, AConnectionThatNobodyReadsHoldsUpNoOther) {
  Crossing crossing;
  const auto [stuck, unread] = crossing.connect();
  const std::string block(64 * kibibyte, 'x');
  std::size_t taken = 0;
  for (ssize_t count = 0; count >= 0; count = write(stuck.get(), block.data(), block.size())) {
    taken += count;
    ASSERT_LT(taken, 16 * ferry_window);
    crossing.settle();
  }
  const auto [client, server] = crossing.connect();
  EXPECT_EQ(crossing.pass("hello", client, server), "hello");
  EXPECT_EQ(crossing.pass("", stuck, unread).size(), taken);
}

TEST(Ferry, ClosedConnectionsGiveTheirLanesBack) {
  Crossing crossing;
  for (std::size_t count = 0; count < most_ferry_lanes + 10; ++count) {
    auto [client, server] = crossing.connect();
    write_all(server.get(), "refused");
    server.close();
    crossing.settle();
    ASSERT_EQ(read_to_end(client.get(), 100, "the reply"), "refused");
  }
}

TEST(Ferry, AGuestsLastWordsArriveBeforeItsEnd) {
  Crossing crossing;
  const std::string last = encode_frame(GuestFrame::failed, std::string(700 * kibibyte, 'x'));
  EXPECT_TRUE(crossing.pass(last, crossing.relay.stream, crossing.daemon.stream) == last);
}

TEST(Ferry, TheDaemonRefusesMoreThanAWindow) {
  const auto open_with = [](std::size_t size) {
    auto [link, peer] = make_socket_pair(SOCK_STREAM);
    auto [stream, reader] = make_socket_pair(SOCK_STREAM);
    const std::string sent = encode_frame(FerryFrame::handover, "frame", 1) +
                             encode_frame(FerryFrame::data, std::string(size, 'x'), 1);
    const Ferry ferry(Ferry::End::daemon, {.input = std::move(link), .received = sent},
                      std::move(stream));
  };
  EXPECT_NO_THROW(open_with(ferry_window));
  EXPECT_THROW(open_with(ferry_window + 1), Error);
}

}  // namespace
}  // namespace provost
