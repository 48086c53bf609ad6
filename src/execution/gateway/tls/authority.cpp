#include "execution/gateway/tls/authority.h"

#include <cstring>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"

namespace provost {
namespace {

constexpr std::chrono::days authority_life(3650);
constexpr std::size_t most_leaves = 4096;
constexpr std::string_view making = "make a certificate";

time_t seconds_of(Time time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

Owned<EVP_PKEY> new_key() {
  Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  check_openssl(key != nullptr, "make a key");
  return key;
}

void add_name(X509* certificate, const char* field, const std::string& value) {
  check_openssl(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_ASC,
                                           unsigned_bytes(value), -1, -1, 0) == 1,
                making);
}

Owned<X509> new_certificate(EVP_PKEY* key, const std::string& name, Time at, Duration life) {
  Owned<X509> certificate(X509_new());
  std::uint64_t serial = 0;
  std::memcpy(&serial, random_bytes(sizeof serial).data(), sizeof serial);
  X509* made = certificate.get();
  check_openssl(
      made != nullptr && X509_set_version(made, X509_VERSION_3) == 1 &&
          ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1U) == 1 &&
          ASN1_TIME_set(X509_getm_notBefore(made), seconds_of(at - std::chrono::days(1))) &&
          ASN1_TIME_set(X509_getm_notAfter(made), seconds_of(at + life)) &&
          X509_set_pubkey(made, key) == 1,
      making);
  add_name(made, "O", "Provost gateway");
  if (name.size() <= ub_common_name) {
    add_name(made, "CN", name);
  }
  return certificate;
}

// With the key identifiers that strict verifiers ask for.
void sign(X509* certificate, X509* issuer, EVP_PKEY* issuer_key,
          std::vector<std::pair<int, std::string>> extensions) {
  check_openssl(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1, making);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  extensions.emplace_back(NID_authority_key_identifier, "keyid:always");
  for (const auto& [kind, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str());
    const bool is_added = extension != nullptr && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    check_openssl(is_added, making);
  }
  check_openssl(X509_sign(certificate, issuer_key, EVP_sha256()) > 0, making);
}

std::string written_by(const auto& write) {
  const Owned<BIO> bio(BIO_new(BIO_s_mem()));
  check_openssl(bio && write(bio.get()) == 1, "write PEM");
  char* text = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

std::string new_authority(Time at) {
  const Owned<EVP_PKEY> key = new_key();
  const Owned<X509> certificate =
      new_certificate(key.get(), "Provost CA " + to_hex(random_bytes(4)), at, authority_life);
  sign(certificate.get(), certificate.get(), key.get(),
       {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"}});
  return written_by([&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, key.get(), nullptr, nullptr, 0, nullptr, nullptr) *
           PEM_write_bio_X509(bio, certificate.get());
  });
}

}  // namespace

CertificateAuthority::CertificateAuthority(const std::string& file, Time at)
    : leaf_key_(new_key()) {
  const auto load = [&](const std::string& text) {
    key_.reset(PEM_read_bio_PrivateKey(bio_of(text).get(), nullptr, nullptr, nullptr));
    certificate_.reset(PEM_read_bio_X509(bio_of(text).get(), nullptr, nullptr, nullptr));
    if (!key_ || !certificate_) {
      take_openssl_error();
      throw Error(file + " is damaged; remove it to have a new one made");
    }
  };
  if (const std::optional<std::string> text = read_file_if_present(file)) {
    load(*text);
  }
  time_t in_a_year = seconds_of(at + std::chrono::days(365));
  if (!certificate_ || X509_cmp_time(X509_get0_notAfter(certificate_.get()), &in_a_year) <= 0) {
    const std::string text = new_authority(at);
    replace_file_durably(file, text);
    load(text);
  }
  certificate_pem_ =
      written_by([&](BIO* bio) { return PEM_write_bio_X509(bio, certificate_.get()); });
}

Owned<X509> CertificateAuthority::certificate_for(const Host& host, Time at) {
  const std::scoped_lock lock(mutex_);
  if (leaves_.size() >= most_leaves) {
    leaves_.clear();
  }
  Leaf& leaf = leaves_[host.text];
  if (!leaf.certificate || at < leaf.issued_at || at - leaf.issued_at > leaf_life / 2) {
    Owned<X509> certificate = new_certificate(leaf_key_.get(), host.text, at, leaf_life);
    sign(certificate.get(), certificate_.get(), key_.get(),
         {{NID_basic_constraints, "critical,CA:FALSE"},
          {NID_key_usage, "critical,digitalSignature"},
          {NID_ext_key_usage, "serverAuth"},
          {NID_subject_alt_name, (host.address ? "IP:" : "DNS:") + host.text}});
    leaf = {std::move(certificate), at};
  }
  X509_up_ref(leaf.certificate.get());
  return Owned<X509>(leaf.certificate.get());
}

}  // namespace provost
