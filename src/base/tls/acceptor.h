// The server's side of TLS.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/descriptor.h"

namespace provost::tls {

// In PEM. The certificate comes first in its file, and then the rest of its chain.
struct CertificateFiles {
  std::string certificate;
  std::string key;
};

// Throws `invalid`, naming the file, unless a server could use them.
void check_files(const CertificateFiles& files);

class Acceptor {
 public:
  // `serve` gets each connection whose handshake is done, as a socket that carries its plain bytes.
  // It must not block. Throws as check_files() does.
  Acceptor(CertificateFiles files, std::function<void(Descriptor)> serve);
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;
  ~Acceptor();

  // Returns at once; for one thread at a time. The connection gets the certificate that the files
  // hold now, or while they are unusable, the last that was good.
  void accept(Descriptor connection);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace provost::tls
