#include "base/tls/pump_loop.h"

#include <sys/socket.h>

#include <future>

#include <gmock/gmock.h>

#include "base/unix_socket.h"

namespace provost::tls {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// A client that connects and says nothing.
class SilentClient {
 public:
  explicit SilentClient(PumpLoop& loop) {
    auto [near, far] = make_socket_pair(SOCK_STREAM);
    socket_ = std::move(near);
    Session session(SSL_new(make_context(TLS_server_method()).get()));
    SSL_set_accept_state(session.get());
    const auto reason = std::make_shared<std::promise<std::string>>();
    reason_ = reason->get_future();
    const auto tell = [reason](const std::string& text) { reason->set_value(text); };
    loop.add(std::make_unique<Pump>(std::move(far), std::move(session),
                                    HandshakeOutcome{.failed = tell}));
  }

  bool is_connected() const { return !wait_readable(socket_.get(), 0ms); }

  std::string await_dismissal() {
    EXPECT_EQ(read_to_end(socket_.get(), 1, "the server's answer"), "");
    return reason_.get();
  }

 private:
  Descriptor socket_;
  std::future<std::string> reason_;
};

TEST(TlsPumpLoop, EndsAHandshakeThatTakesTooLong) {
  PumpLoop loop({.handshake_patience = 20ms});
  EXPECT_THAT(SilentClient(loop).await_dismissal(), HasSubstr("took longer than 20"));
}

TEST(TlsPumpLoop, EndsTheOldestHandshakeToMakeRoom) {
  PumpLoop loop({.handshake_patience = 1h, .handshakes = 2});
  SilentClient oldest(loop);
  const SilentClient second(loop);
  const SilentClient newest(loop);
  EXPECT_THAT(oldest.await_dismissal(), HasSubstr("too many handshakes"));
  EXPECT_TRUE(second.is_connected());
  EXPECT_TRUE(newest.is_connected());
}

TEST(TlsPumpLoop, TellsThoseWhoWaitThatItEnds) {
  auto loop = std::make_unique<PumpLoop>(PumpLimits{.handshake_patience = 1h});
  SilentClient client(*loop);
  loop.reset();
  EXPECT_THAT(client.await_dismissal(), HasSubstr("ending"));
}

}  // namespace
}  // namespace provost::tls
