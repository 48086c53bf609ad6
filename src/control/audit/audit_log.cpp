#include "control/audit/audit_log.h"

#include <algorithm>
#include <utility>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/ids.h"

namespace provost {
namespace {

constexpr std::size_t export_block = 256 * kibibyte;

// The end of a tenant's log as the database has it, which anybody who can edit the file decides.
struct StoredEnd {
  std::optional<AuditHead> head;
  std::int64_t last_sequence = 0;
};

AuditHead read_head(const Row& row) {
  return {.tenant = std::string(row.text(0)),
          .sequence = row.integer(1),
          .hash = std::string(row.text(2)),
          .time = std::string(row.text(3)),
          .key_id = std::string(row.text(4)),
          .signature = std::string(row.text(5))};
}

StoredEnd read_end(Reader& reader, const std::string& tenant) {
  StoredEnd end;
  reader.for_each(
      "SELECT tenant, sequence, hash, time, key_id, signature FROM audit_heads WHERE tenant = $1",
      {tenant}, [&](const Row& row) { end.head = read_head(row); });
  end.last_sequence =
      reader.find_integer("SELECT MAX(sequence) FROM audit_records WHERE tenant = $1", {tenant})
          .value_or(0);
  return end;
}

// Adds the lines of the records after `sequence`, up to `last` or until the block is full. Returns
// the sequence to go on from.
std::int64_t read_lines(Reader& reader, const std::string& tenant, std::int64_t sequence,
                        std::int64_t last, std::string& block) {
  while (sequence < last && block.size() < export_block) {
    const std::int64_t after = std::exchange(sequence, last);
    reader.for_each(
        "SELECT sequence, time, event, salt, payload, payload_hash, previous_hash, hash "
        "FROM audit_records WHERE tenant = $1 AND sequence > $2 ORDER BY sequence LIMIT 1",
        {tenant, after}, [&](const Row& row) {
          sequence = row.integer(0);
          const AuditRecord record{.tenant = tenant,
                                   .sequence = sequence,
                                   .time = std::string(row.text(1)),
                                   .event = std::string(row.text(2)),
                                   .salt = std::string(row.text(3)),
                                   .payload = std::string(row.text(4)),
                                   .payload_hash = std::string(row.text(5)),
                                   .previous_hash = std::string(row.text(6)),
                                   .hash = std::string(row.text(7))};
          block.append(record.to_line()).append("\n");
        });
  }
  return sequence;
}

}  // namespace

AuditLog::AuditLog(Database& database, SigningKey key)
    : database_(database), key_(std::move(key)), public_keys_{key_.public_key()} {}

AuditHead AuditLog::append(Transaction& transaction, const std::string& tenant, std::string event,
                           const AuditDetails& details) {
  return append_canonical(transaction, tenant, std::move(event), canonical_json(to_json(details)));
}

AuditHead AuditLog::append_canonical(Transaction& transaction, const std::string& tenant,
                                     std::string event, std::string canonical_payload) {
  AuditRecord record = next_record(transaction, tenant);
  record.time = format_time(now());
  record.event = std::move(event);
  record.salt = to_hex(random_bytes(16));
  record.payload = std::move(canonical_payload);
  record.payload_hash = record.compute_payload_hash();
  record.hash = record.compute_hash();
  transaction.execute(
      "INSERT INTO audit_records (tenant, sequence, version, time, event, payload_hash, "
      "previous_hash, hash, salt, payload) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
      {tenant, record.sequence, audit_format_version, record.time, record.event,
       record.payload_hash, record.previous_hash, record.hash, record.salt, record.payload});

  AuditHead head = sign_head(record);
  transaction.execute(
      "INSERT INTO audit_heads (tenant, sequence, version, hash, time, key_id, signature) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (tenant) DO UPDATE "
      "SET sequence = $2, version = $3, hash = $4, time = $5, key_id = $6, signature = $7",
      {tenant, head.sequence, audit_format_version, head.hash, head.time, head.key_id,
       head.signature});
  own_heads_[tenant] = head;
  return head;
}

AuditRecord AuditLog::next_record(Transaction& transaction, const std::string& tenant) {
  const StoredEnd end = read_end(transaction, tenant);
  AuditRecord record{.tenant = tenant, .sequence = end.last_sequence + 1};
  if (end.head && (*end.head == own_heads_[tenant] || end.head->is_signed_by(public_keys_))) {
    record.sequence = std::max(record.sequence, end.head->sequence + 1);
    record.previous_hash = end.head->hash;
  } else if (!end.head && end.last_sequence == 0) {
    record.previous_hash = audit_origin;
  } else {
    // Building on a head that this key never signed would lend its signature to a forged past.
    // A link that nothing can match keeps the log growing, and the break on record for ever.
    record.previous_hash = "sha256:" + to_hex(random_bytes(32));
  }
  return record;
}

AuditHead AuditLog::sign_head(const AuditRecord& last) const {
  AuditHead head{
      .tenant = last.tenant, .sequence = last.sequence, .hash = last.hash, .time = last.time};
  head.sign(key_);
  return head;
}

void AuditLog::export_to(const std::string& tenant, const ExportSink& sink) const {
  StoredEnd end = [&] {
    Snapshot snapshot = database_.read();
    return read_end(snapshot, tenant);
  }();
  if (!end.head && end.last_sequence == 0) {
    end.head = sign_head(
        {.tenant = tenant, .time = format_time(now()), .hash = std::string(audit_origin)});
  }
  // Whoever keeps this head must find it in the log after a power cut too.
  database_.sync();

  for (std::int64_t sequence = 0; sequence < end.last_sequence;) {
    std::string block;
    {
      Snapshot snapshot = database_.read();
      sequence = read_lines(snapshot, tenant, sequence, end.last_sequence, block);
    }
    sink(block);
  }
  if (end.head) {
    sink(end.head->to_line() + "\n");
  }
}

void AuditLog::export_page(const std::string& tenant, std::optional<std::int64_t> before,
                           std::int64_t most, const ExportSink& sink) const {
  std::int64_t last = [&] {
    Snapshot snapshot = database_.read();
    return read_end(snapshot, tenant).last_sequence;
  }();
  last = before ? std::min(last, *before - 1) : last;
  for (std::int64_t sequence = std::max<std::int64_t>(last - most, 0); sequence < last;) {
    std::string block;
    {
      Snapshot snapshot = database_.read();
      sequence = read_lines(snapshot, tenant, sequence, last, block);
    }
    sink(block);
  }
}

AuditReport AuditLog::verify(const std::string& tenant,
                             std::optional<AuditHead> earlier_head) const {
  AuditVerifier verifier(public_keys_, std::move(earlier_head));
  export_to(tenant, [&](std::string_view bytes) { verifier.feed(bytes); });
  AuditReport report = verifier.finish();
  report.tenant = tenant;
  return report;
}

std::vector<AuditHead> AuditLog::signed_heads() const {
  std::vector<AuditHead> heads;
  database_.read().for_each(
      "SELECT tenant, sequence, hash, time, key_id, signature FROM audit_heads", {},
      [&](const Row& row) { heads.push_back(read_head(row)); });
  std::erase_if(heads, [&](const AuditHead& head) { return !head.is_signed_by(public_keys_); });
  return heads;
}

bool AuditLog::contains(const AuditHead& head) const {
  return database_.read().find_text(
             "SELECT hash FROM audit_records WHERE tenant = $1 AND sequence = $2",
             {head.tenant, head.sequence}) == head.hash;
}

}  // namespace provost
