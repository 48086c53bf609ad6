#include "control/audit/format/lines.h"

#include "base/codec.h"

namespace provost {
namespace {

Node field(const Node& line, std::string_view name) {
  std::optional<Node> found = line.find(name);
  if (!found) {
    line.refuse("`" + std::string(name) + "` is missing");
  }
  return std::move(*found);
}

AuditRecord read_record(const Node& line) {
  line.allow_only(names("version", "type", "tenant", "sequence", "time", "event", "salt", "payload",
                        "payload_hash", "previous_hash", "hash"));
  return {.tenant = field(line, "tenant").text(),
          .sequence = field(line, "sequence").integer(0, codec::largest_integer),
          .time = field(line, "time").text(),
          .event = field(line, "event").text(),
          .salt = field(line, "salt").text(),
          .payload = canonical_json(field(line, "payload").value()),
          .payload_hash = field(line, "payload_hash").text(),
          .previous_hash = field(line, "previous_hash").text(),
          .hash = field(line, "hash").text()};
}

AuditHead read_head(const Node& line) {
  line.allow_only(
      names("version", "type", "tenant", "sequence", "hash", "time", "key_id", "signature"));
  return {.tenant = field(line, "tenant").text(),
          .sequence = field(line, "sequence").integer(0, codec::largest_integer),
          .hash = field(line, "hash").text(),
          .time = field(line, "time").text(),
          .key_id = field(line, "key_id").text(),
          .signature = field(line, "signature").text()};
}

}  // namespace

AuditLine parse_audit_line(std::string_view text, const std::string& source) {
  const Document document = json_document(text, source);
  const Node line(document);
  if (field(line, "version").number() != audit_format_version) {
    line.refuse("this version of Provost reads only version 1 of the audit format");
  }
  if (field(line, "type").choice(names(audit_record_type, audit_head_type)) == 0) {
    return read_record(line);
  }
  return read_head(line);
}

}  // namespace provost
