#include "control/audit/format/lines.h"

#include "base/codec.h"

namespace provost {
namespace {

AuditRecord read_record(const Node& line) {
  line.allow_only(names("version", "type", "tenant", "sequence", "time", "event", "salt", "payload",
                        "payload_hash", "previous_hash", "hash"));
  const std::optional<Node> payload = line.find("payload");
  return {.tenant = line.at("tenant").text(),
          .sequence = line.at("sequence").integer(0, codec::largest_integer),
          .time = line.at("time").text(),
          .event = line.at("event").text(),
          .salt = line.at("salt").text(),
          .payload = payload ? canonical_json(payload->value()) : "",
          .payload_hash = line.at("payload_hash").text(),
          .previous_hash = line.at("previous_hash").text(),
          .hash = line.at("hash").text()};
}

AuditHead read_head(const Node& line) {
  line.allow_only(
      names("version", "type", "tenant", "sequence", "hash", "time", "key_id", "signature"));
  return {.tenant = line.at("tenant").text(),
          .sequence = line.at("sequence").integer(0, codec::largest_integer),
          .hash = line.at("hash").text(),
          .time = line.at("time").text(),
          .key_id = line.at("key_id").text(),
          .signature = line.at("signature").text()};
}

}  // namespace

AuditLine parse_audit_line(std::string_view text, const std::string& source) {
  const Document document = json_document(text, source);
  const Node line(document);
  if (line.at("version").number() != audit_format_version) {
    line.refuse("this version of Provost reads only version 1 of the audit format");
  }
  if (line.at("type").choice(names(audit_record_type, audit_head_type)) == 0) {
    return read_record(line);
  }
  return read_head(line);
}

}  // namespace provost
