// The audit log as the feed of all changes. It is written with each of them anyway, so counting
// adds nothing to an operation's way, and misses nothing after a crash.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/time.h"
#include "store/database.h"

namespace provost::metrics {

// How far a tenant's log has been counted.
struct FeedCursor {
  std::string tenant;
  std::int64_t sequence = 0;
  std::string hash;
  std::int64_t damaged = 0;  // records that were missing, altered or not chained when it passed
  std::int64_t head = 0;     // the sequence of the log's last record
};

struct AuditEvent {
  std::int64_t sequence = 0;
  Time time;
  std::string name;
  json::object payload;  // empty if it was erased or is damaged

  // Empty if the payload has no such text.
  std::string text(std::string_view key) const;
};

// One for each tenant that has a log.
std::vector<FeedCursor> feed_cursors(Reader& reader);

// The next few, past which it moves the cursor.
std::vector<AuditEvent> read_feed(Reader& reader, FeedCursor& cursor);

// False if the stored one is no longer at `from`, because another replica has moved it.
bool store_cursor(Transaction& transaction, std::int64_t from, const FeedCursor& cursor);

}  // namespace provost::metrics
