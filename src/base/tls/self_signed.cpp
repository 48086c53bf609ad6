#include "base/tls/self_signed.h"

#include <openssl/pem.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/tls/library.h"

namespace provost::tls {
namespace {

std::string new_self_signed(const std::string& name) {
  const Handle<EVP_PKEY, EVP_PKEY_free> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Handle<X509, X509_free> certificate(X509_new());
  const Handle<BIO, BIO_free> text(BIO_new(BIO_s_mem()));
  X509* made = certificate.get();
  // The dates are RFC 5280's for a certificate that no clock may refuse.
  require(
      key && made != nullptr && text && ASN1_INTEGER_set(X509_get_serialNumber(made), 1) == 1 &&
          ASN1_TIME_set_string_X509(X509_getm_notBefore(made), "19700101000000Z") == 1 &&
          ASN1_TIME_set_string_X509(X509_getm_notAfter(made), "99991231235959Z") == 1 &&
          X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                     unsigned_bytes(name), -1, -1, 0) == 1 &&
          X509_set_issuer_name(made, X509_get_subject_name(made)) == 1 &&
          X509_set_pubkey(made, key.get()) == 1 && X509_sign(made, key.get(), EVP_sha256()) > 0 &&
          PEM_write_bio_PrivateKey(text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
              1 &&
          PEM_write_bio_X509(text.get(), made) == 1,
      "make a certificate");
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(text.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

}  // namespace

std::string open_self_signed(const std::string& file, const std::string& name) {
  if (!status_of(file)) {
    replace_file_durably(file, new_self_signed(name));
  }
  const std::string text = read_file(file);
  const std::size_t start = text.find("-----BEGIN CERTIFICATE-----");
  if (start == std::string::npos || text.find("PRIVATE KEY", start) != std::string::npos) {
    throw Error(file + " is damaged; remove it to have a new one made");
  }
  return text.substr(start);
}

}  // namespace provost::tls
