// A session's right to write to a schema: one session has it at a time, and only one of the home
// that has used the schema first.
//
// The table `store_claim` has one row: `home`, the `last_commit`'s mark, and the `stage`.
#pragma once

#include <string>
#include <string_view>

#include "store/postgresql/session.h"

namespace provost {

inline constexpr std::string_view new_stage = "new";

struct ClaimTerms {
  std::string name;    // of the database, in messages
  std::string schema;  // a plain name
  std::string home;    // its identity
  std::string client;  // the session's name at the server; an earlier one of that name is ended
};

// The claim lasts as long as the session. Makes the schema if need be. Returns the mark of the last
// commit.
std::string take_claim(PostgresqlSession& session, const ClaimTerms& terms);

}  // namespace provost
