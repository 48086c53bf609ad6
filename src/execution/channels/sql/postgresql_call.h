// One statement in one transaction of PostgreSQL.
#pragma once

#include "contract/channel.h"
#include "execution/channels/errand.h"
#include "execution/channels/sql/database_url.h"

namespace provost {

// Throws only before COMMIT is sent.
ChannelReply call_postgresql(const SqlCall& call, const DatabaseUrl& url, Errand& errand);

}  // namespace provost
