// Moves a home's records to PostgreSQL and its blobs to S3, as far as its settings name those.
// Only the process that holds the home's lock may. After any failure it can be run again.
#pragma once

#include "base/home.h"
#include "contract/store_move.h"
#include "store/settings.h"

namespace provost {

StoreMove move_store(const Home& home, const StoreSettings& settings);

}  // namespace provost
