#include "base/tls/pump.h"

#include <sys/socket.h>

#include <array>
#include <utility>

#include <openssl/err.h>

#include "base/http/exchange.h"
#include "base/http/socket.h"
#include "base/unix_socket.h"

namespace provost::tls {
namespace {

constexpr int rounds_per_turn = 16;

}  // namespace

Context make_context(const SSL_METHOD* method) {
  Context context(SSL_CTX_new(method));
  require(context && SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) == 1 &&
              SSL_CTX_set_cipher_list(context.get(), "ECDHE+AESGCM:ECDHE+CHACHA20") == 1,
          "set up TLS");
  // HTTP and the streams mark their own ends, so they notice a cut themselves.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  return context;
}

Pump::Pump(Descriptor network, Session session, HandshakeOutcome outcome)
    : network_(std::move(network)), session_(std::move(session)), outcome_(std::move(outcome)) {
  set_nonblocking(network_.get());
  require(SSL_set_fd(session_.get(), network_.get()) == 1, "set up TLS");
}

Pump::Progress Pump::advance(std::span<char> scratch) {
  if (!plain_) {
    return shake_hands();
  }
  for (int round = 0; round < rounds_per_turn; ++round) {
    const bool has_received = move_inbound(scratch);
    const bool has_sent = move_outbound(scratch);
    if (pass_ends_on()) {
      return Progress::over;
    }
    if (!has_received && !has_sent) {
      return Progress::waiting;
    }
  }
  return Progress::has_more;
}

void Pump::give_up(const std::string& reason) {
  if (const HandshakeOutcome outcome = std::exchange(outcome_, {}); outcome.failed) {
    outcome.failed(reason);
  }
}

void Pump::note_hang_up(int descriptor) {
  (descriptor == network_.get() ? network_is_gone_ : plain_is_gone_) = true;
  moved_at_ = std::chrono::steady_clock::now();
}

Pump::Progress Pump::shake_hands() {
  ERR_clear_error();
  const int result = SSL_do_handshake(session_.get());
  if (result == 1) {
    auto [ours, theirs] = make_socket_pair(SOCK_STREAM);
    set_nonblocking(ours.get());
    plain_ = std::move(ours);
    std::exchange(outcome_, {}).succeeded(std::move(theirs));
    return Progress::has_more;
  }
  if (must_wait(result)) {
    return Progress::waiting;
  }
  if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST) {
    refuse_plain_http();
  }
  if (const long verdict = SSL_get_verify_result(session_.get()); verdict != X509_V_OK) {
    give_up(std::string("its certificate is refused: ") + X509_verify_cert_error_string(verdict));
  } else {
    give_up(ERR_peek_error() == 0 ? "it closed the connection" : take_failure());
  }
  return Progress::over;
}

void Pump::refuse_plain_http() const {
  // Closing with unread input would reset the connection, and lose the reply.
  std::array<char, 16 * 1024> unread;
  http::receive_some(network_.get(), unread);
  const std::string reply =
      http::format_refusal({400, "this port speaks TLS; use a URL that begins with https://"});
  send(network_.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
}

bool Pump::must_wait(int result) const {
  const int cause = SSL_get_error(session_.get(), result);
  return cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE;
}

bool Pump::move_inbound(std::span<char> scratch) {
  bool has_moved = false;
  if (inbound_.empty() && !network_has_ended_) {
    ERR_clear_error();
    const int count = SSL_read(session_.get(), scratch.data(), static_cast<int>(scratch.size()));
    if (count <= 0) {
      network_has_ended_ = !must_wait(count);
      return false;
    }
    inbound_.assign(scratch.data(), count);
    has_moved = true;
  }
  if (inbound_.empty()) {
    return false;
  }
  const ssize_t count = send(plain_.get(), inbound_.data(), inbound_.size(), MSG_NOSIGNAL);
  if (count < 0 && errno == EAGAIN) {
    return has_moved;
  }
  // What nobody will read is dropped, so that the other direction can still finish.
  inbound_.erase(0, count < 0 ? inbound_.size() : count);
  inbound_.shrink_to_fit();
  return true;
}

bool Pump::move_outbound(std::span<char> scratch) {
  if (outbound_.empty() && !plain_has_ended_) {
    const std::optional<std::string_view> bytes = http::receive_some(plain_.get(), scratch);
    plain_has_ended_ = bytes && bytes->empty();
    outbound_ = bytes.value_or("");
  }
  if (outbound_.empty()) {
    return false;
  }
  std::size_t sent = 0;
  while (sent < outbound_.size() && !network_is_gone_) {
    ERR_clear_error();
    const int count =
        SSL_write(session_.get(), &outbound_[sent], static_cast<int>(outbound_.size() - sent));
    if (count <= 0) {
      network_is_gone_ = !must_wait(count);
      break;
    }
    sent += count;
    moved_at_ = std::chrono::steady_clock::now();
  }
  outbound_.erase(0, network_is_gone_ ? outbound_.size() : sent);
  outbound_.shrink_to_fit();
  return sent > 0 || network_is_gone_;
}

// Returns whether nothing is left to do.
bool Pump::pass_ends_on() {
  const bool has_delivered_all = network_has_ended_ && inbound_.empty();
  // A client that ends its TLS has left. A server that does may still be reading.
  if (SSL_is_server(session_.get()) == 1 && (has_delivered_all || network_is_gone_)) {
    return true;
  }
  if (has_delivered_all && !std::exchange(plain_is_shut_, true)) {
    shutdown(plain_.get(), SHUT_WR);
  }
  if (plain_has_ended_ && outbound_.empty() && !network_is_shut_) {
    ERR_clear_error();
    const int result = network_is_gone_ ? 0 : SSL_shutdown(session_.get());
    if (result < 0 && must_wait(result)) {
      return false;
    }
    network_is_shut_ = true;
    shutdown(network_.get(), SHUT_WR);
  }
  return network_is_shut_ && (plain_is_gone_ || plain_is_shut_);
}

}  // namespace provost::tls
