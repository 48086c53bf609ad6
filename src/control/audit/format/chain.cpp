#include "control/audit/format/chain.h"

#include "base/codec.h"
#include "base/encoding.h"
#include "base/hash.h"
#include "base/text.h"
#include "control/audit/format/lines.h"

namespace provost {
namespace {

json::object chained_fields(const AuditRecord& record) {
  return {{"version", audit_format_version},
          {"tenant", record.tenant},
          {"sequence", record.sequence},
          {"time", record.time},
          {"event", record.event},
          {"payload_hash", record.payload_hash},
          {"previous_hash", record.previous_hash}};
}

// `type` keeps this apart from anything else that a key may sign.
json::object signed_fields(const AuditHead& head) {
  return {{"version", audit_format_version},
          {"type", audit_head_type},
          {"tenant", head.tenant},
          {"sequence", head.sequence},
          {"hash", head.hash},
          {"time", head.time},
          {"key_id", head.key_id}};
}

}  // namespace

std::string erasure_payload(std::int64_t through) {
  return canonical_json(json::object{{"through", through}});
}

std::int64_t AuditRecord::erased_through() const {
  if (event != audit_erasure_event) {
    return 0;
  }
  const Document document = json_document(payload, "the record of an erasure");
  return Node(document).at("through").integer(0, sequence);
}

std::string AuditRecord::compute_payload_hash() const {
  Sha256 salted;
  salted.update(salt);
  salted.update(payload);
  return salted.hash();
}

std::string AuditRecord::compute_hash() const {
  return sha256(canonical_json(chained_fields(*this)));
}

std::string AuditRecord::to_line() const {
  json::object fields = chained_fields(*this);
  fields["type"] = audit_record_type;
  fields["hash"] = hash;
  fields["salt"] = salt;
  // The payload is JSON already, and goes in as it was stored.
  std::string line = json::serialize(fields);
  line.pop_back();
  return line.append(",\"payload\":").append(is_erased() ? "null" : payload).append("}");
}

void AuditHead::sign(const SigningKey& key) {
  key_id = key.public_key().id();
  signature = to_base64url(key.sign(canonical_json(signed_fields(*this))));
}

bool AuditHead::is_signed_by(const std::vector<PublicKey>& keys) const {
  const PublicKey* key = find_key(keys, key_id);
  return key != nullptr && key->verifies(canonical_json(signed_fields(*this)),
                                         from_base64url(signature).value_or(""));
}

std::string AuditHead::to_line() const {
  json::object fields = signed_fields(*this);
  fields["signature"] = signature;
  return json::serialize(fields);
}

AuditHead parse_audit_head(std::string_view text, const std::string& source) {
  text = trim(text);
  const std::size_t newline = text.rfind('\n');
  AuditLine line = parse_audit_line(text.substr(newline == text.npos ? 0 : newline + 1), source);
  if (auto* head = std::get_if<AuditHead>(&line)) {
    return std::move(*head);
  }
  throw Error(ErrorKind::invalid, source + " does not end with the signed head of an audit export");
}

}  // namespace provost
