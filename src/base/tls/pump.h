// One TLS connection, carried to and from a socket pair, so that code which reads, writes and polls
// a descriptor need not know of TLS. Nothing here blocks.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include <openssl/ssl.h>

#include "base/descriptor.h"
#include "base/tls/library.h"

namespace provost::tls {

using Session = Handle<SSL, SSL_free>;
using Context = Handle<SSL_CTX, SSL_CTX_free>;

// TLS 1.2 or later, with forward secrecy and without renegotiation.
Context make_context(const SSL_METHOD* method);

// Exactly one of the two is called, on the thread of the PumpLoop.
struct HandshakeOutcome {
  // With the far end of the socket pair, which is blocking.
  std::function<void(Descriptor)> succeeded;
  std::function<void(const std::string& reason)> failed;
};

class Pump {
 public:
  enum class Progress : std::uint8_t { waiting, has_more, over };

  // `session` is set to accept or to connect.
  Pump(Descriptor network, Session session, HandshakeOutcome outcome);

  // Moves what it can, up to a fair share. After `waiting`, call it again at the next change of
  // either descriptor.
  Progress advance(std::span<char> scratch);

  // Tells the outcome, if the handshake is still under way.
  void give_up(const std::string& reason);

  // The descriptor has failed, or is shut in both directions.
  void note_hang_up(int descriptor);

  int network() const { return network_.get(); }
  // Negative during the handshake.
  int plain() const { return plain_.get(); }
  bool has_unsent_bytes() const { return !outbound_.empty(); }
  // Whether the socket pair's other end is closed, so that only the rest of its bytes is owed.
  bool is_orphaned() const { return plain_is_gone_; }
  std::chrono::steady_clock::time_point moved_at() const { return moved_at_; }

 private:
  Progress shake_hands();
  void refuse_plain_http() const;
  bool move_inbound(std::span<char> scratch);
  bool move_outbound(std::span<char> scratch);
  bool must_wait(int result) const;
  bool pass_ends_on();

  Descriptor network_;
  Session session_;
  HandshakeOutcome outcome_;
  Descriptor plain_;
  std::string inbound_;
  std::string outbound_;
  std::chrono::steady_clock::time_point moved_at_ = std::chrono::steady_clock::now();
  bool network_has_ended_ = false;
  bool network_is_gone_ = false;
  bool network_is_shut_ = false;
  bool plain_has_ended_ = false;
  bool plain_is_gone_ = false;
  bool plain_is_shut_ = false;
};

}  // namespace provost::tls
