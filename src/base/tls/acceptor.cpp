#include "base/tls/acceptor.h"

#include <utility>

#include <openssl/err.h>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/tls/pump_loop.h"

namespace provost::tls {
namespace {

Context load_files(const CertificateFiles& files) {
  const auto refuse_unless = [](int result, const std::string& what) {
    if (result != 1) {
      throw Error(ErrorKind::invalid, "cannot use " + what + ": " + take_failure());
    }
  };
  ERR_clear_error();
  Context context = make_context(TLS_server_method());
  // Otherwise OpenSSL asks the terminal for a key's password.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  const std::string key =
      printable(files.key) + " as the certificate's key, in PEM and unencrypted";
  refuse_unless(SSL_CTX_use_certificate_chain_file(context.get(), files.certificate.c_str()),
                printable(files.certificate) + " as a certificate in PEM");
  refuse_unless(SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM),
                key);
  refuse_unless(SSL_CTX_check_private_key(context.get()), key);
  return context;
}

// File times are too coarse to tell two quick writes apart, and this costs far less than a
// handshake.
std::string fingerprint_of(const CertificateFiles& files) {
  try {
    return sha256(read_file(files.certificate, mebibyte)) + sha256(read_file(files.key, mebibyte));
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

void check_files(const CertificateFiles& files) {
  load_files(files);
}

class Acceptor::Parts {
 public:
  Parts(CertificateFiles files, std::function<void(Descriptor)> serve)
      : files_(std::move(files)), serve_(std::move(serve)) {}

  void accept(Descriptor connection) {
    renew();
    Session session(SSL_new(context_.get()));
    require(session != nullptr, "set up TLS");
    SSL_set_accept_state(session.get());
    loop_.add(std::make_unique<Pump>(std::move(connection), std::move(session),
                                     HandshakeOutcome{.succeeded = serve_}));
  }

 private:
  void renew() {
    const std::string present = fingerprint_of(files_);
    if (std::exchange(fingerprint_, present) == present) {
      return;
    }
    try {
      context_ = load_files(files_);
      log_line("using the new certificate in " + printable(files_.certificate));
    } catch (const Error& error) {
      log_line(std::string(error.what()) + "; the earlier certificate stays in use");
    }
  }

  CertificateFiles files_;
  std::function<void(Descriptor)> serve_;
  std::string fingerprint_ = fingerprint_of(files_);
  Context context_ = load_files(files_);
  PumpLoop loop_;
};

Acceptor::Acceptor(CertificateFiles files, std::function<void(Descriptor)> serve)
    : parts_(std::make_unique<Parts>(std::move(files), std::move(serve))) {}

Acceptor::~Acceptor() = default;

void Acceptor::accept(Descriptor connection) {
  parts_->accept(std::move(connection));
}

}  // namespace provost::tls
