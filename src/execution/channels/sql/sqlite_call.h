// One statement in an SQLite file, run by a child that has no key, variable or descriptor of the
// daemon. The child is this very program, so its main() must lead "sqlite" to sqlite_main().
#pragma once

#include "contract/channel.h"
#include "execution/channels/errand.h"

namespace provost {

// Throws only before the child is told to commit.
ChannelReply call_sqlite(const SqlCall& call, Errand& errand);

}  // namespace provost
