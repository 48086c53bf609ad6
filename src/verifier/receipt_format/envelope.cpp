#include "verifier/receipt_format/envelope.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/json_text_writer.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t most_signatures = 16;

// DSSE allows both alphabets of base64.
std::string decode(const Node& node) {
  std::string text = node.text();
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.append((4 - (text.size() % 4)) % 4, '=');
  std::optional<std::string> bytes = from_base64(text);
  if (!bytes) {
    node.refuse("expected base64");
  }
  return std::move(*bytes);
}

void require_type(const Node& node, std::string_view key, std::string_view expected) {
  const Node type = node.at(key);
  if (type.text() != expected) {
    type.refuse("expected " + std::string(expected) + ", not " + abbreviate(type.text(), 120));
  }
}

// A key id is only a hint. It narrows which keys are tried, and a signature may come without one.
const PublicKey& signer_of(const Node& envelope, std::string_view signed_bytes,
                           const std::vector<PublicKey>& keys) {
  const std::vector<Node> signatures = envelope.at("signatures").items();
  validate_count(signatures.size(), most_signatures, "signatures");
  bool tried = false;
  std::string hint;
  for (const Node& signature : signatures) {
    const std::optional<Node> key_id = signature.find("keyid");
    hint = key_id ? key_id->text() : "";
    const std::string bytes = decode(signature.at("sig"));
    for (const PublicKey& key : keys) {
      if (hint.empty() || hint == key.id()) {
        tried = true;
        if (key.verifies(signed_bytes, bytes)) {
          return key;
        }
      }
    }
  }
  if (signatures.empty()) {
    refuse_input("the receipt is not signed");
  }
  refuse_input(tried ? "the signature does not fit: the receipt has been altered"
                     : "the receipt is signed by the key `" + abbreviate(hint, 80) +
                           "`, which is not among the trusted keys");
}

}  // namespace

OpenedEnvelope open_envelope(std::string_view text, const std::vector<PublicKey>& keys,
                             std::string_view predicate_type) {
  const Document document = json_document(text, "the receipt", Keys::lenient);
  const Node envelope(document);
  require_type(envelope, "payloadType", receipt_payload_type);
  const std::string payload = decode(envelope.at("payload"));
  const PublicKey& signer =
      signer_of(envelope, pre_authentication_encoding(receipt_payload_type, payload), keys);

  Document contents = json_document(payload, "the receipt's statement", Keys::lenient);
  const Node statement(contents);
  require_type(statement, "_type", in_toto_statement_type);
  require_type(statement, "predicateType", predicate_type);
  return {std::move(contents), signer.id()};
}

std::string pre_authentication_encoding(std::string_view payload_type, std::string_view payload) {
  std::string bytes = "DSSEv1";
  for (const std::string_view part : {payload_type, payload}) {
    bytes.append(" ").append(std::to_string(part.size())).append(" ").append(part);
  }
  return bytes;
}

std::string seal_receipt(const ReceiptStatement& statement, const SigningKey& key) {
  return seal_envelope(JsonTextWriter::text_of(statement), key);
}

std::string seal_envelope(std::string_view payload, const SigningKey& key) {
  json::object signature;
  signature["keyid"] = key.public_key().id();
  signature["sig"] =
      to_base64(key.sign(pre_authentication_encoding(receipt_payload_type, payload)));
  json::object envelope;
  envelope["payloadType"] = receipt_payload_type;
  envelope["payload"] = to_base64(payload);
  envelope["signatures"].emplace_array().emplace_back(std::move(signature));
  return json::serialize(envelope);
}

ReceiptReading verify_receipt(std::string_view envelope, const std::vector<PublicKey>& keys) {
  try {
    const OpenedEnvelope opened = open_envelope(envelope, keys, receipt_predicate_type);
    return {.statement = from_node<ReceiptStatement>(Node(opened.statement)),
            .key_id = opened.key_id};
  } catch (const Error& error) {
    return {.problem = printable(error.what())};
  }
}

}  // namespace provost
