#include "execution/channels/sql/client_certificate.h"

#include <cstring>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/ids.h"
#include "execution/gateway/tls/openssl.h"

namespace provost {
namespace {

constexpr std::string_view issuing = "make a client certificate";
constexpr std::chrono::minutes tolerated_clock_skew(1);

// Without it OpenSSL would ask on the daemon's terminal.
int give_no_passphrase(char* /*passphrase*/, int /*size*/, int /*writing*/, void* /*context*/) {
  return -1;
}

bool set_time(ASN1_TIME* field, Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch();
  return ASN1_TIME_set(field, seconds.count()) != nullptr;
}

void add_extension(X509* certificate, int kind, const char* value) {
  X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, nullptr, kind, value);
  const bool is_added = extension != nullptr && X509_add_ext(certificate, extension, -1) == 1;
  X509_EXTENSION_free(extension);
  check_openssl(is_added, issuing);
}

Owned<X509> unsigned_certificate(EVP_PKEY* key, const std::string& user, Time at) {
  Owned<X509> certificate(X509_new());
  X509* made = certificate.get();
  std::uint64_t serial = 0;
  std::memcpy(&serial, random_bytes(sizeof serial).data(), sizeof serial);
  check_openssl(made != nullptr && X509_set_version(made, X509_VERSION_3) == 1 &&
                    ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1U) == 1 &&
                    set_time(X509_getm_notBefore(made), at - tolerated_clock_skew) &&
                    set_time(X509_getm_notAfter(made), at + client_certificate_life) &&
                    X509_set_pubkey(made, key) == 1 &&
                    X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_UTF8,
                                               unsigned_bytes(user), -1, -1, 0) == 1,
                issuing);
  add_extension(made, NID_basic_constraints, "critical,CA:FALSE");
  add_extension(made, NID_key_usage, "critical,digitalSignature");
  add_extension(made, NID_ext_key_usage, "clientAuth");
  return certificate;
}

}  // namespace

Secret issue_client_certificate(const Secret& authority, const std::string& user, Time at) {
  const Owned<EVP_PKEY> issuer_key(PEM_read_bio_PrivateKey(bio_of(authority.reveal()).get(),
                                                           nullptr, give_no_passphrase, nullptr));
  const Owned<X509> issuer(
      PEM_read_bio_X509(bio_of(authority.reveal()).get(), nullptr, give_no_passphrase, nullptr));
  const bool is_pair =
      issuer_key && issuer && X509_check_private_key(issuer.get(), issuer_key.get()) == 1;
  ERR_clear_error();
  if (!is_pair) {
    throw Error(ErrorKind::invalid,
                "the secret of `certificate_authority` must hold a private key without a "
                "passphrase and that key's certificate, both in PEM");
  }

  const Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  check_openssl(key != nullptr, issuing);
  const Owned<X509> certificate = unsigned_certificate(key.get(), user, at);
  const Owned<BIO> pem(BIO_new(BIO_s_secmem()));
  // With no digest named, OpenSSL takes the one that suits the key.
  check_openssl(
      pem && X509_set_issuer_name(certificate.get(), X509_get_subject_name(issuer.get())) == 1 &&
          X509_sign(certificate.get(), issuer_key.get(), nullptr) > 0 &&
          PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) &&
          PEM_write_bio_X509(pem.get(), certificate.get()) &&
          PEM_write_bio_X509(pem.get(), issuer.get()),
      issuing);
  char* text = nullptr;
  const long size = BIO_get_mem_data(pem.get(), &text);
  return Secret({text, static_cast<std::size_t>(size)});
}

}  // namespace provost
