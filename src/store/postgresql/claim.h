// A session's right to write to a schema. Either one lone daemon has it, or any number of replicas,
// and only of the home that has used the schema first.
//
// The table `store_claim` has one row: `home`, the mark of a lone daemon's `last_commit`, and the
// `stage`. Replicas have their marks in `store_writers`, and their sealed keys in `store_keys`.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "store/postgresql/session.h"

namespace provost {

inline constexpr std::string_view new_stage = "new";

struct ClaimTerms {
  std::string name;        // of the database, in messages
  std::string schema;      // a plain name
  std::string home;        // its identity
  std::string client;      // the session's name at the server; an earlier one of that name is ended
  std::string replica_id;  // empty for a lone daemon

  bool is_shared() const { return !replica_id.empty(); }
};

// The claim lasts as long as the session. Makes the schema if need be. Returns the mark of the last
// commit.
std::string take_claim(PostgresqlSession& session, const ClaimTerms& terms);

// The SQL that begins a writer's transaction. Replicas wait there for their turn.
std::string beginning_of_write(const ClaimTerms& terms);
// The SQL that notes the mark of a commit.
std::string marking_of_commit(const ClaimTerms& terms, const std::string& mark);

struct SealedKeys {
  std::string home;  // the identity that is among them
  std::string text;
};

struct SharedKeys {
  std::string text;
  std::string founder_id;  // the replica that stored it, or that has since gone on alone
};

// What the first replica has stored. If there is nothing, `make` is called, by one at a time.
// `terms.home` is not used.
SharedKeys share_keys(PostgresqlSession& session, ClaimTerms terms,
                      const std::function<SealedKeys()>& make);

}  // namespace provost
