#include "harness/sign_in/web_token.h"

#include <algorithm>

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include "base/encoding.h"
#include "base/enum_names.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t longest_web_token = 32 * kibibyte;
constexpr auto web_algorithms = names("RS256", "ES256", "EdDSA");
constexpr int fewest_rsa_bits = 2048;
constexpr std::size_t coordinate_size = 32;

template <class Object>
using Held = std::unique_ptr<Object, void (*)(Object*)>;

json::object decode_object(std::string_view part, const std::string& what) {
  try {
    json::value value = parse_json(from_base64url(part).value_or(""), what);
    if (value.is_object()) {
      return std::move(value.get_object());
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its complaint may quote the token
  }
  refuse_id_token(what + " is no JSON object in base64url");
}

std::string bytes_member(const json::object& jwk, std::string_view name) {
  return from_base64url(text_member(jwk, name)).value_or("");
}

Held<BIGNUM> big_number(std::string_view bytes) {
  return {BN_bin2bn(unsigned_bytes(bytes), static_cast<int>(bytes.size()), nullptr), BN_free};
}

// Null if the parameters make no key.
EVP_PKEY* build_key(const char* kind, const auto& add_parameters) {
  const Held<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  if (!builder || !add_parameters(builder.get())) {
    return nullptr;
  }
  const Held<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
  const Held<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_name(nullptr, kind, nullptr),
                                   EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  if (parameters && context && EVP_PKEY_fromdata_init(context.get()) == 1) {
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  }
  return key;
}

EVP_PKEY* rsa_key(const json::object& jwk) {
  const Held<BIGNUM> modulus = big_number(bytes_member(jwk, "n"));
  const Held<BIGNUM> exponent = big_number(bytes_member(jwk, "e"));
  if (!modulus || !exponent || BN_num_bits(modulus.get()) < fewest_rsa_bits ||
      BN_num_bits(exponent.get()) < 2) {
    return nullptr;
  }
  return build_key("RSA", [&](OSSL_PARAM_BLD* builder) {
    return OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus.get()) == 1 &&
           OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent.get()) == 1;
  });
}

EVP_PKEY* p256_key(const json::object& jwk) {
  const std::string point = "\x04" + bytes_member(jwk, "x") + bytes_member(jwk, "y");
  return build_key("EC", [&](OSSL_PARAM_BLD* builder) {
    return OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0) == 1 &&
           OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                            point.size()) == 1;
  });
}

EVP_PKEY* ed25519_key(const json::object& jwk) {
  const std::string raw = bytes_member(jwk, "x");
  return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, unsigned_bytes(raw), raw.size());
}

// JOSE has R and S side by side (RFC 7518 3.4), and OpenSSL wants DER. Empty if it is not so.
std::string ecdsa_as_der(std::string_view signature) {
  const Held<ECDSA_SIG> pair(ECDSA_SIG_new(), ECDSA_SIG_free);
  if (!pair || signature.size() != 2 * coordinate_size) {
    return "";
  }
  Held<BIGNUM> first = big_number(signature.substr(0, coordinate_size));
  Held<BIGNUM> second = big_number(signature.substr(coordinate_size));
  if (!first || !second || ECDSA_SIG_set0(pair.get(), first.release(), second.release()) != 1) {
    return "";
  }
  std::string der(static_cast<std::size_t>(std::max(0, i2d_ECDSA_SIG(pair.get(), nullptr))), '\0');
  unsigned char* end = writable_bytes(der);
  return !der.empty() && i2d_ECDSA_SIG(pair.get(), &end) > 0 ? der : "";
}

}  // namespace

void refuse_id_token(const std::string& why) {
  throw Error(ErrorKind::unauthenticated, "the ID token is refused: " + why);
}

std::string text_member(const json::object& object, std::string_view name) {
  const json::value* member = object.if_contains(name);
  return member != nullptr && member->is_string() ? std::string(member->get_string()) : "";
}

bool WebToken::resembles(std::string_view text) {
  return std::ranges::count(text, '.') == 2;
}

WebToken WebToken::parse(std::string_view text) {
  if (text.size() > longest_web_token || !resembles(text)) {
    refuse_id_token("it is not a compact JWS of at most " + format_size(longest_web_token));
  }
  const std::size_t first_dot = text.find('.');
  const std::string_view signed_part = text.substr(0, text.rfind('.'));
  const json::object header = decode_object(text.substr(0, first_dot), "its header");
  const std::string algorithm = text_member(header, "alg");
  if (std::ranges::count(web_algorithms, algorithm) == 0) {
    refuse_id_token("its algorithm is " + in_backticks(algorithm, 20) +
                    ", and not RS256, ES256 or EdDSA");
  }
  // The same keys sign access and logout tokens, which say so here.
  if (const std::string type = lower_case(text_member(header, "typ"));
      !type.empty() && type != "jwt") {
    refuse_id_token("its type is " + in_backticks(type, 40) + ", which is no ID token's");
  }
  if (header.contains("crit")) {
    refuse_id_token("it has critical header parameters");
  }
  return {algorithm, text_member(header, "kid"),
          decode_object(signed_part.substr(first_dot + 1), "its payload"), std::string(signed_part),
          from_base64url(text.substr(signed_part.size() + 1)).value_or("")};
}

std::optional<WebKey> WebKey::read(const json::object& jwk) {
  const std::string kind = text_member(jwk, "kty");
  const std::string curve = text_member(jwk, "crv");
  WebKey key;
  key.id_ = text_member(jwk, "kid");
  const auto take = [&](const char* algorithm, EVP_PKEY* made) {
    key.algorithm_ = algorithm;
    key.key_.reset(made, EVP_PKEY_free);
  };
  if (kind == "RSA") {
    take("RS256", rsa_key(jwk));
  } else if (kind == "EC" && curve == "P-256") {
    take("ES256", p256_key(jwk));
  } else if (kind == "OKP" && curve == "Ed25519") {
    take("EdDSA", ed25519_key(jwk));
  }
  ERR_clear_error();
  const auto is_or_lacks = [&](std::string_view name, std::string_view value) {
    return !jwk.contains(name) || text_member(jwk, name) == value;
  };
  return key.key_ && is_or_lacks("use", "sig") && is_or_lacks("alg", key.algorithm_)
             ? std::optional(std::move(key))
             : std::nullopt;
}

bool WebKey::fits(const WebToken& token) const {
  return token.algorithm == algorithm_ && (token.key_id.empty() || token.key_id == id_);
}

bool WebKey::verifies(const WebToken& token) const {
  const std::string signature =
      algorithm_ == "ES256" ? ecdsa_as_der(token.signature) : token.signature;
  const EVP_MD* digest = algorithm_ == "EdDSA" ? nullptr : EVP_sha256();
  const Held<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool is_good =
      fits(token) && context &&
      EVP_DigestVerifyInit(context.get(), nullptr, digest, nullptr, key_.get()) == 1 &&
      EVP_DigestVerify(context.get(), unsigned_bytes(signature), signature.size(),
                       unsigned_bytes(token.signed_part), token.signed_part.size()) == 1;
  ERR_clear_error();
  return is_good;
}

}  // namespace provost
