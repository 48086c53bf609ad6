#include "control/audit/format/timestamp.h"

#include <ctime>
#include <utility>

#include <openssl/err.h>
#include <openssl/pkcs7.h>
#include <openssl/ts.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "base/tls/library.h"

namespace provost {

struct TimestampRoots::Store {
  tls::Handle<X509_STORE, X509_STORE_free> certificates{X509_STORE_new()};
};

namespace {

using Nonce = tls::Handle<ASN1_INTEGER, ASN1_INTEGER_free>;
using TokenInfo = tls::Handle<TS_TST_INFO, TS_TST_INFO_free>;

[[noreturn]] void refuse_stamp(const std::string& complaint) {
  ERR_clear_error();
  throw Error(ErrorKind::invalid, complaint);
}

template <class Object>
std::string to_der(int (*encode)(const Object*, unsigned char**), const Object* object) {
  const int size = encode(object, nullptr);
  tls::require(size > 0, "encode a time stamp");
  std::string der(size, '\0');
  unsigned char* end = writable_bytes(der);
  encode(object, &end);
  return der;
}

// Null if the bytes are anything else.
template <class Object>
Object* from_der(Object* (*decode)(Object**, const unsigned char**, long), std::string_view der) {
  const unsigned char* start = unsigned_bytes(der);
  return decode(nullptr, &start, std::ssize(der));
}

Nonce nonce_of(std::string_view bytes) {
  const tls::Handle<BIGNUM, BN_free> number(
      BN_bin2bn(unsigned_bytes(bytes), static_cast<int>(bytes.size()), nullptr));
  Nonce nonce(number ? BN_to_ASN1_INTEGER(number.get(), nullptr) : nullptr);
  tls::require(nonce != nullptr, "make a nonce");
  return nonce;
}

// Empty unless it is a SHA-256.
std::string imprint_of(TS_TST_INFO& info) {
  TS_MSG_IMPRINT* imprint = TS_TST_INFO_get_msg_imprint(&info);
  const ASN1_OBJECT* algorithm = nullptr;
  X509_ALGOR_get0(&algorithm, nullptr, nullptr, TS_MSG_IMPRINT_get_algo(imprint));
  const ASN1_OCTET_STRING* digest = TS_MSG_IMPRINT_get_msg(imprint);
  const std::string_view bytes(reinterpret_cast<const char*>(ASN1_STRING_get0_data(digest)),
                               ASN1_STRING_length(digest));
  return OBJ_obj2nid(algorithm) == NID_sha256 ? "sha256:" + to_hex(bytes) : "";
}

std::time_t time_of(const TS_TST_INFO& info) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(TS_TST_INFO_get_time(&info), &parts) != 1) {
    refuse_stamp("its token has no valid time");
  }
  return timegm(&parts);
}

std::string signer_of(PKCS7& token) {
  STACK_OF(X509)* signers = PKCS7_get0_signers(&token, nullptr, 0);
  const X509* signer = sk_X509_num(signers) == 1 ? sk_X509_value(signers, 0) : nullptr;
  sk_X509_free(signers);
  if (signer == nullptr) {
    refuse_stamp("its token does not hold the certificate of one signer");
  }
  const tls::Handle<BIO, BIO_free> text(BIO_new(BIO_s_mem()));
  tls::require(text && X509_NAME_print_ex(text.get(), X509_get_subject_name(signer), 0,
                                          XN_FLAG_RFC2253) >= 0,
               "read the name of a time-stamping authority");
  std::string name(1024, '\0');
  name.resize(std::max(BIO_read(text.get(), name.data(), static_cast<int>(name.size())), 0));
  return name;
}

void check_token_signature(PKCS7& token, std::time_t time, const TimestampRoots* roots) {
  if (PKCS7_verify(&token, nullptr, nullptr, nullptr, nullptr, PKCS7_NOVERIFY) != 1) {
    refuse_stamp("its token does not match its signature");
  }
  if (roots == nullptr) {
    return;
  }
  X509_STORE* store = roots->store().certificates.get();
  X509_VERIFY_PARAM_set_time(X509_STORE_get0_param(store), time);
  if (TS_RESP_verify_signature(&token, nullptr, store, nullptr) != 1) {
    refuse_stamp("its signer is no trusted time-stamping authority: " + tls::take_failure());
  }
}

// Fills in all but the sequence.
AuditTimestamp read_token(PKCS7& token, const TimestampRoots* roots) {
  const TokenInfo info(PKCS7_to_TS_TST_INFO(&token));
  if (!info || TS_TST_INFO_get_version(info.get()) != 1) {
    refuse_stamp("its token is no time stamp of version 1");
  }
  const std::time_t time = time_of(*info);
  std::string authority = signer_of(token);
  check_token_signature(token, time, roots);
  return {.hash = imprint_of(*info),
          .time = format_time(Time(std::chrono::seconds(time))),
          .authority = std::move(authority),
          .token = to_base64(to_der(i2d_PKCS7, &token))};
}

void require_granted(TS_RESP& reply) {
  const TS_STATUS_INFO* status = TS_RESP_get_status_info(&reply);
  const long code = ASN1_INTEGER_get(TS_STATUS_INFO_get0_status(status));
  if (code == TS_STATUS_GRANTED || code == TS_STATUS_GRANTED_WITH_MODS) {
    return;
  }
  std::string complaint = "it refused, with status " + std::to_string(code);
  if (const auto* texts = TS_STATUS_INFO_get0_text(status); sk_ASN1_UTF8STRING_num(texts) > 0) {
    const ASN1_UTF8STRING* text = sk_ASN1_UTF8STRING_value(texts, 0);
    complaint += ": " + in_backticks({reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
                                      static_cast<std::size_t>(ASN1_STRING_length(text))},
                                     200);
  }
  refuse_stamp(complaint);
}

}  // namespace

TimestampRoots::TimestampRoots(const std::string& file) : store_(std::make_unique<Store>()) {
  ERR_clear_error();
  X509_STORE* store = store_->certificates.get();
  if (store == nullptr || X509_STORE_load_file(store, file.c_str()) != 1) {
    refuse_stamp("cannot read certificates in PEM from " + printable(file) + ": " +
                 tls::take_failure());
  }
}

TimestampRoots::~TimestampRoots() = default;

TimestampRequest::TimestampRequest(std::int64_t sequence, std::string hash)
    : sequence_(sequence), hash_(std::move(hash)), nonce_(random_bytes(8)) {}

std::string TimestampRequest::encode() const {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  const std::string hex = hash_.substr(hash_.find(':') + 1);
  const tls::Handle<TS_REQ, TS_REQ_free> request(TS_REQ_new());
  const tls::Handle<TS_MSG_IMPRINT, TS_MSG_IMPRINT_free> imprint(TS_MSG_IMPRINT_new());
  const tls::Handle<X509_ALGOR, X509_ALGOR_free> algorithm(X509_ALGOR_new());
  tls::require(
      request && imprint && algorithm &&
          OPENSSL_hexstr2buf_ex(writable_bytes(digest), digest.size(), nullptr, hex.c_str(), 0) ==
              1 &&
          X509_ALGOR_set0(algorithm.get(), OBJ_nid2obj(NID_sha256), V_ASN1_NULL, nullptr) == 1 &&
          TS_MSG_IMPRINT_set_algo(imprint.get(), algorithm.get()) == 1 &&
          TS_MSG_IMPRINT_set_msg(imprint.get(), writable_bytes(digest), SHA256_DIGEST_LENGTH) ==
              1 &&
          TS_REQ_set_version(request.get(), 1) == 1 &&
          TS_REQ_set_msg_imprint(request.get(), imprint.get()) == 1 &&
          TS_REQ_set_nonce(request.get(), nonce_of(nonce_).get()) == 1 &&
          TS_REQ_set_cert_req(request.get(), 1) == 1,
      "make a request for a time stamp");
  return to_der(i2d_TS_REQ, request.get());
}

AuditTimestamp TimestampRequest::accept(std::string_view reply, const TimestampRoots& roots) const {
  ERR_clear_error();
  const tls::Handle<TS_RESP, TS_RESP_free> response(from_der(d2i_TS_RESP, reply));
  if (!response) {
    refuse_stamp("its reply is no RFC 3161 response");
  }
  require_granted(*response);
  // OpenSSL reads no granted response that lacks a token.
  AuditTimestamp stamp = read_token(*TS_RESP_get_token(response.get()), &roots);
  if (stamp.hash != hash_) {
    refuse_stamp("its token is for another hash");
  }
  const ASN1_INTEGER* nonce = TS_TST_INFO_get_nonce(TS_RESP_get_tst_info(response.get()));
  if (nonce == nullptr || ASN1_INTEGER_cmp(nonce, nonce_of(nonce_).get()) != 0) {
    refuse_stamp("its token does not have the request's nonce");
  }
  stamp.sequence = sequence_;
  return stamp;
}

void check_timestamp(const AuditTimestamp& stamp, const TimestampRoots* roots) {
  ERR_clear_error();
  const tls::Handle<PKCS7, PKCS7_free> token(
      from_der(d2i_PKCS7, from_base64(stamp.token).value_or("")));
  if (!token) {
    refuse_stamp("its token cannot be read");
  }
  const AuditTimestamp signed_part = read_token(*token, roots);
  if (signed_part.hash != stamp.hash) {
    refuse_stamp("its token is for another hash");
  }
  if (signed_part.time != stamp.time || signed_part.authority != stamp.authority) {
    refuse_stamp("its token names another time or authority");
  }
}

}  // namespace provost
