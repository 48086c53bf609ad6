// The SQL channel: one statement, with bound parameters, on PostgreSQL or in an SQLite file.
//
// A read runs in a read-only transaction that is rolled back. A write has a transaction of its own,
// so its delivery is `unknown` only if COMMIT was sent and not answered. Before that, an error of
// the database is `refused`, and a lost connection, a cancel or the deadline is `not_sent`.
#pragma once

#include "contract/channel.h"
#include "execution/channels/errand.h"

namespace provost {

// Does not throw. The output is as rows.h describes it, and empty unless the call succeeded.
ChannelReply run_sql(const SqlCall& call, Errand& errand);

// Throws `invalid`. The call may hold placeholders, and its statement may be empty.
void validate_sql_call(const SqlCall& call);

// libpq takes settings from variables such as PGSERVICE, and no parameter switches that off. Call
// this before the process has threads.
void forget_postgresql_variables();

}  // namespace provost
