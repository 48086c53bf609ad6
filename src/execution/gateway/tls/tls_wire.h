// TLS over another wire, toward a server or toward a sandbox's client.
#pragma once

#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "execution/gateway/tls/authority.h"
#include "execution/gateway/wire.h"

namespace provost {

// Both makers return after the handshake, and throw WireBroken, saying why, if it fails.
class TlsWire final : public Wire {
 public:
  // The server's certificate must be good for `host`.
  static std::unique_ptr<TlsWire> connect(Wire& below, SSL_CTX& trust, const Host& host,
                                          const std::vector<std::string>& protocols, Leash& leash);
  // Answers as `host`. `protocol` is one that the client offers, or empty.
  static std::unique_ptr<TlsWire> accept(Wire& below, CertificateAuthority& authority,
                                         const Host& host, std::string protocol, Leash& leash);

  TlsWire(Wire& below, SSL_CTX& context);
  TlsWire(const TlsWire&) = delete;
  TlsWire& operator=(const TlsWire&) = delete;
  ~TlsWire() override = default;

  // What ALPN settled on; empty for nothing.
  const std::string& protocol() const { return protocol_; }

  // If that peer closes without TLS's last alert, so does this, and a cut stream still looks cut.
  void end_like(const TlsWire& other) { model_ = &other; }

  std::size_t send(std::string_view bytes) override;
  bool has_unsent() const override { return sent_ < sealed_.size(); }
  void end_sending() override;
  int descriptor() const override { return below_.descriptor(); }

 private:
  struct Callbacks;

  std::optional<std::size_t> receive_new(std::span<char> buffer) override;
  void shake_hands(Leash& leash);
  void flush();
  [[noreturn]] void fail();

  Wire& below_;
  Owned<SSL> connection_;
  std::string protocol_;
  // Records wait here, so that OpenSSL never has to repeat a write, and many go in one system call.
  std::string sealed_;
  std::size_t sent_ = 0;
  bool has_ended_ = false;  // the wire below has, which a last alert would have forestalled
  const TlsWire* model_ = nullptr;
  // From the wire below. It cannot be thrown through OpenSSL.
  std::exception_ptr failure_;
};

}  // namespace provost
