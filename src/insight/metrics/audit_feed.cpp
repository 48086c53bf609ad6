#include "insight/metrics/audit_feed.h"

#include <boost/json/parse.hpp>

#include "control/audit/format/chain.h"

namespace provost::metrics {
namespace {

// All other writers wait while these are booked.
constexpr std::int64_t most_events_at_once = 128;

bool is_intact(const AuditRecord& record) {
  return record.compute_hash() == record.hash &&
         (record.is_erased() || record.compute_payload_hash() == record.payload_hash);
}

json::object payload_of(const AuditRecord& record) {
  json::error_code failure;
  json::value payload = json::parse(record.payload, failure);
  return !failure && payload.is_object() ? std::move(payload.get_object()) : json::object();
}

}  // namespace

std::string AuditEvent::text(std::string_view key) const {
  const json::value* value = payload.if_contains(key);
  return value != nullptr && value->is_string() ? std::string(value->get_string()) : "";
}

std::vector<FeedCursor> feed_cursors(Reader& reader) {
  std::vector<FeedCursor> cursors;
  reader.for_each(
      "SELECT head.tenant, counted.sequence, counted.hash, counted.damaged, head.sequence "
      "FROM audit_heads AS head LEFT JOIN tally_cursors AS counted ON counted.tenant = head.tenant",
      {}, [&](const Row& row) {
        cursors.push_back({std::string(row.text(0)), row.integer(1),
                           std::string(row.integer(1) == 0 ? audit_origin : row.text(2)),
                           row.integer(3), row.integer(4)});
      });
  return cursors;
}

std::vector<AuditEvent> read_feed(Reader& reader, FeedCursor& cursor) {
  std::vector<AuditEvent> events;
  reader.for_each(
      "SELECT sequence, time, event, salt, payload, payload_hash, previous_hash, hash "
      "FROM audit_records WHERE tenant = $1 AND sequence > $2 ORDER BY sequence LIMIT $3",
      {cursor.tenant, std::int64_t{cursor.sequence}, most_events_at_once}, [&](const Row& row) {
        const AuditRecord record{.tenant = cursor.tenant,
                                 .sequence = row.integer(0),
                                 .time = std::string(row.text(1)),
                                 .event = std::string(row.text(2)),
                                 .salt = std::string(row.text(3)),
                                 .payload = std::string(row.text(4)),
                                 .payload_hash = std::string(row.text(5)),
                                 .previous_hash = std::string(row.text(6)),
                                 .hash = std::string(row.text(7))};
        const std::int64_t missing = record.sequence - cursor.sequence - 1;
        const bool is_chained = missing > 0 || record.previous_hash == cursor.hash;
        cursor.damaged += missing + (is_chained && is_intact(record) ? 0 : 1);
        cursor.sequence = record.sequence;
        cursor.hash = record.hash;
        events.push_back({record.sequence, parse_time(record.time).value_or(now()), record.event,
                          payload_of(record)});
      });
  if (events.empty() && cursor.head > cursor.sequence) {
    cursor.damaged += cursor.head - cursor.sequence;
    cursor.sequence = cursor.head;
  }
  return events;
}

bool store_cursor(Transaction& transaction, std::int64_t from, const FeedCursor& cursor) {
  return transaction.execute(
             "INSERT INTO tally_cursors (tenant, sequence, hash, damaged) VALUES ($1, $2, $3, $4) "
             "ON CONFLICT (tenant) DO UPDATE SET sequence = $2, hash = $3, damaged = $4 "
             "WHERE tally_cursors.sequence = $5",
             {cursor.tenant, cursor.sequence, cursor.hash, cursor.damaged, from}) > 0;
}

}  // namespace provost::metrics
