// The start of a lone daemon on a PostgreSQL that replicas have shared.
#pragma once

#include "base/home.h"
#include "store/database.h"

namespace provost {

// Throws while another replica has environments or volumes, which would be lost. Notes that what
// follows is this home's, for when they are replicas again.
void prepare_going_alone(Database& database, const Home& home);

}  // namespace provost
