#include "execution/gateway/ssh/ssh_key.h"

#include <algorithm>
#include <array>
#include <vector>

#include <openssl/bn.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view ed25519_type = "ssh-ed25519";
constexpr std::string_view rsa_type = "ssh-rsa";
constexpr std::string_view rsa_sha256 = "rsa-sha2-256";
constexpr std::string_view rsa_sha512 = "rsa-sha2-512";
constexpr std::string_view certificate_suffix = "-cert-v01@openssh.com";
constexpr std::size_t ed25519_size = 32;

// OpenSSH's own limits.
constexpr int fewest_rsa_bits = 1024;
constexpr int most_rsa_bits = 16384;

struct Curve {
  std::string_view type;
  std::string_view ssh_name;
  const char* openssl_name;
  const char* digest;
  std::size_t coordinate_size;
};
constexpr std::array<Curve, 3> curves{{
    {"ecdsa-sha2-nistp256", "nistp256", "prime256v1", "SHA256", 32},
    {"ecdsa-sha2-nistp384", "nistp384", "secp384r1", "SHA384", 48},
    {"ecdsa-sha2-nistp521", "nistp521", "secp521r1", "SHA512", 66},
}};

const Curve* curve_of(std::string_view type) {
  const auto* const curve = std::ranges::find(curves, type, &Curve::type);
  return curve == curves.end() ? nullptr : curve;
}

const char* digest_of(std::string_view algorithm) {
  if (const Curve* curve = curve_of(algorithm)) {
    return curve->digest;
  }
  if (algorithm == ed25519_type) {
    return nullptr;
  }
  return algorithm == rsa_sha256 ? "SHA256" : "SHA512";
}

void require(bool holds, const char* complaint = "the key's numbers are not valid") {
  if (!holds) {
    // What is left in this thread's queue would be blamed on its next TLS call.
    ERR_clear_error();
    throw Error(ErrorKind::invalid, complaint);
  }
}

[[noreturn]] void refuse_type(std::string_view type) {
  throw Error(ErrorKind::invalid,
              "the key type " + in_backticks(type) +
                  " is not supported; use Ed25519, ECDSA on P-256, P-384 or P-521, or RSA");
}

template <class Object>
auto owned(Object* object, void (*release)(Object*)) {
  require(object != nullptr);
  return std::unique_ptr<Object, void (*)(Object*)>(object, release);
}

using Number = std::unique_ptr<BIGNUM, void (*)(BIGNUM*)>;

Number new_number() {
  return owned(BN_secure_new(), BN_clear_free);
}

Number read_number(SshReader& reader) {
  const std::string_view bytes = reader.string();
  require(
      !bytes.empty() && unsigned_bytes(bytes)[0] < 0x80 && bytes.size() <= (most_rsa_bits / 8) + 1,
      "a number is zero, negative or too long");
  Number number = new_number();
  require(BN_bin2bn(unsigned_bytes(bytes), static_cast<int>(bytes.size()), number.get()) !=
          nullptr);
  return number;
}

std::string padded(const BIGNUM* number, std::size_t size) {
  std::string bytes(size, '\0');
  require(BN_bn2binpad(number, writable_bytes(bytes), static_cast<int>(size)) >= 0);
  return bytes;
}

// With room for a clear sign bit, as an mpint has it.
std::string signed_bytes(const BIGNUM* number) {
  return padded(number, (BN_num_bits(number) / 8) + 1);
}

Number number_of(const EVP_PKEY* key, const char* name) {
  BIGNUM* number = nullptr;
  EVP_PKEY_get_bn_param(key, name, &number);
  return owned(number, BN_clear_free);
}

// Bytes must last until `build`.
class KeyBuilder {
 public:
  const BIGNUM* add(const char* name, Number number) {
    require(OSSL_PARAM_BLD_push_BN(builder_.get(), name, number.get()) == 1);
    return numbers_.emplace_back(std::move(number)).get();
  }

  void add(const char* name, std::string_view bytes) {
    require(!bytes.empty() && OSSL_PARAM_BLD_push_octet_string(builder_.get(), name, bytes.data(),
                                                               bytes.size()) == 1);
  }

  void add(const Curve& curve) {
    require(OSSL_PARAM_BLD_push_utf8_string(builder_.get(), OSSL_PKEY_PARAM_GROUP_NAME,
                                            curve.openssl_name, 0) == 1);
  }

  SshKey build(const char* kind) {
    const auto parameters = owned(OSSL_PARAM_BLD_to_param(builder_.get()), OSSL_PARAM_free);
    const auto context =
        owned(EVP_PKEY_CTX_new_from_name(nullptr, kind, nullptr), EVP_PKEY_CTX_free);
    EVP_PKEY* key = nullptr;
    require(EVP_PKEY_fromdata_init(context.get()) == 1 &&
            EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, parameters.get()) == 1);
    return SshKey(key);
  }

 private:
  std::unique_ptr<OSSL_PARAM_BLD, void (*)(OSSL_PARAM_BLD*)> builder_ =
      owned(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  std::vector<Number> numbers_;
};

void add_point(KeyBuilder& builder, const Curve& curve, SshReader& fields) {
  require(fields.string() == curve.ssh_name, "the key's curve is not that of its type");
  builder.add(curve);
  builder.add(OSSL_PKEY_PARAM_PUB_KEY, fields.string());
}

// OpenSSL wants the private exponent modulo each prime less one, which SSH does not store.
Number reduced_exponent(const BIGNUM* exponent, const BIGNUM* prime) {
  const auto context = owned(BN_CTX_secure_new(), BN_CTX_free);
  const Number modulus = new_number();
  Number result = new_number();
  BN_set_flags(modulus.get(), BN_FLG_CONSTTIME);
  require(BN_sub(modulus.get(), prime, BN_value_one()) == 1 &&
          BN_mod(result.get(), exponent, modulus.get(), context.get()) == 1);
  return result;
}

void add_private_rsa(KeyBuilder& builder, SshReader& fields) {
  builder.add(OSSL_PKEY_PARAM_RSA_N, read_number(fields));
  builder.add(OSSL_PKEY_PARAM_RSA_E, read_number(fields));
  const BIGNUM* exponent = builder.add(OSSL_PKEY_PARAM_RSA_D, read_number(fields));
  builder.add(OSSL_PKEY_PARAM_RSA_COEFFICIENT1, read_number(fields));
  const BIGNUM* first_prime = builder.add(OSSL_PKEY_PARAM_RSA_FACTOR1, read_number(fields));
  const BIGNUM* second_prime = builder.add(OSSL_PKEY_PARAM_RSA_FACTOR2, read_number(fields));
  builder.add(OSSL_PKEY_PARAM_RSA_EXPONENT1, reduced_exponent(exponent, first_prime));
  builder.add(OSSL_PKEY_PARAM_RSA_EXPONENT2, reduced_exponent(exponent, second_prime));
}

std::string ecdsa_blob(const EVP_PKEY* key) {
  std::array<char, 80> group{};
  require(EVP_PKEY_get_group_name(key, group.data(), group.size(), nullptr) == 1,
          "the key's curve has no name");
  for (const Curve& curve : curves) {
    if (std::string_view(group.data()) == curve.openssl_name) {
      const std::string point =
          '\4' + padded(number_of(key, OSSL_PKEY_PARAM_EC_PUB_X).get(), curve.coordinate_size) +
          padded(number_of(key, OSSL_PKEY_PARAM_EC_PUB_Y).get(), curve.coordinate_size);
      return ssh_strings({curve.type, curve.ssh_name, point});
    }
  }
  refuse_type(group.data());
}

std::string public_blob_of(const EVP_PKEY* key) {
  if (EVP_PKEY_is_a(key, "ED25519") == 1) {
    std::string point(ed25519_size, '\0');
    std::size_t size = point.size();
    require(EVP_PKEY_get_raw_public_key(key, writable_bytes(point), &size) == 1);
    return ssh_strings({ed25519_type, point});
  }
  if (EVP_PKEY_is_a(key, "EC") == 1) {
    return ecdsa_blob(key);
  }
  if (EVP_PKEY_is_a(key, "RSA") == 1) {
    const int bits = EVP_PKEY_get_bits(key);
    require(bits >= fewest_rsa_bits && bits <= most_rsa_bits,
            "an RSA key must have 1024 to 16384 bits");
    return ssh_strings({rsa_type, signed_bytes(number_of(key, OSSL_PKEY_PARAM_RSA_E).get()),
                        signed_bytes(number_of(key, OSSL_PKEY_PARAM_RSA_N).get())});
  }
  const char* const name = EVP_PKEY_get0_type_name(key);
  refuse_type(name == nullptr ? "unknown" : name);
}

std::string ecdsa_from_der(std::string_view der) {
  const unsigned char* bytes = unsigned_bytes(der);
  const auto pair =
      owned(d2i_ECDSA_SIG(nullptr, &bytes, static_cast<long>(der.size())), ECDSA_SIG_free);
  return ssh_strings(
      {signed_bytes(ECDSA_SIG_get0_r(pair.get())), signed_bytes(ECDSA_SIG_get0_s(pair.get()))});
}

std::string ecdsa_to_der(std::string_view signature) {
  SshReader reader(signature);
  Number first = read_number(reader);
  Number second = read_number(reader);
  reader.expect_end();
  const auto pair = owned(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(pair.get(), first.release(), second.release());
  std::string der(std::max(i2d_ECDSA_SIG(pair.get(), nullptr), 0), '\0');
  unsigned char* bytes = writable_bytes(der);
  require(!der.empty() && i2d_ECDSA_SIG(pair.get(), &bytes) > 0);
  return der;
}

}  // namespace

SshKey SshKey::from_public_blob(std::string_view blob) {
  SshReader fields(blob);
  std::string_view type = fields.string();
  if (type.ends_with(certificate_suffix)) {
    type.remove_suffix(certificate_suffix.size());
    fields.string();  // a nonce
  }
  KeyBuilder builder;
  if (type == ed25519_type) {
    builder.add(OSSL_PKEY_PARAM_PUB_KEY, fields.string());
    return builder.build("ED25519");
  }
  if (const Curve* curve = curve_of(type)) {
    add_point(builder, *curve, fields);
    return builder.build("EC");
  }
  if (type == rsa_type) {
    builder.add(OSSL_PKEY_PARAM_RSA_E, read_number(fields));
    builder.add(OSSL_PKEY_PARAM_RSA_N, read_number(fields));
    return builder.build("RSA");
  }
  refuse_type(type);
}

SshKey SshKey::from_private_fields(SshReader& fields) {
  const std::string_view type = fields.string();
  KeyBuilder builder;
  if (type == ed25519_type) {
    builder.add(OSSL_PKEY_PARAM_PUB_KEY, fields.string());
    // The public key is repeated after the seed.
    builder.add(OSSL_PKEY_PARAM_PRIV_KEY, fields.string().substr(0, ed25519_size));
    return builder.build("ED25519");
  }
  if (const Curve* curve = curve_of(type)) {
    add_point(builder, *curve, fields);
    builder.add(OSSL_PKEY_PARAM_PRIV_KEY, read_number(fields));
    return builder.build("EC");
  }
  if (type == rsa_type) {
    add_private_rsa(builder, fields);
    return builder.build("RSA");
  }
  refuse_type(type);
}

SshKey::SshKey(evp_pkey_st* key) : key_(key, EVP_PKEY_free), public_blob_(public_blob_of(key)) {
  type_ = SshReader(public_blob_).string();
}

bool SshKey::has_algorithm(std::string_view algorithm) const {
  return algorithm == strongest_algorithm() || (type_ == rsa_type && algorithm == rsa_sha256);
}

std::string_view SshKey::strongest_algorithm() const {
  return type_ == rsa_type ? rsa_sha512 : type_;
}

std::string SshKey::sign(std::string_view algorithm, std::string_view data) const {
  require(has_algorithm(algorithm), "the key cannot sign with that algorithm");
  const auto context = owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(key_.get()), '\0');
  std::size_t size = signature.size();
  require(EVP_DigestSignInit_ex(context.get(), nullptr, digest_of(algorithm), nullptr, nullptr,
                                key_.get(), nullptr) == 1 &&
          EVP_DigestSign(context.get(), writable_bytes(signature), &size, unsigned_bytes(data),
                         data.size()) == 1);
  signature.resize(size);
  return ssh_strings(
      {algorithm, curve_of(type_) != nullptr ? ecdsa_from_der(signature) : signature});
}

bool SshKey::verifies(std::string_view signature_blob, std::string_view data) const {
  SshReader reader(signature_blob);
  const std::string_view algorithm = reader.string();
  std::string signature(reader.string());
  reader.expect_end();
  if (!has_algorithm(algorithm)) {
    return false;
  }
  const auto full_size = static_cast<std::size_t>(EVP_PKEY_get_size(key_.get()));
  if (curve_of(type_) != nullptr) {
    signature = ecdsa_to_der(signature);
  } else if (type_ == rsa_type && signature.size() < full_size) {
    // RFC 8332 section 3: some signers leave out leading zeros.
    signature.insert(0, full_size - signature.size(), '\0');
  }
  const auto context = owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool valid = EVP_DigestVerifyInit_ex(context.get(), nullptr, digest_of(algorithm), nullptr,
                                             nullptr, key_.get(), nullptr) == 1 &&
                     EVP_DigestVerify(context.get(), unsigned_bytes(signature), signature.size(),
                                      unsigned_bytes(data), data.size()) == 1;
  ERR_clear_error();
  return valid;
}

}  // namespace provost
