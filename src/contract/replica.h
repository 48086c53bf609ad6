// One of several daemons that share a store.
#pragma once

#include <cstdint>
#include <string>

#include "base/fields.h"
#include "base/time.h"

namespace provost {

// One is `away` once another has taken over all of its work that can move.
enum class ReplicaState : std::uint8_t { present, away };
constexpr auto names_of(ReplicaState) {
  return names("present", "away");
}

struct Replica {
  std::string replica_id;
  std::string address;
  ReplicaState state = ReplicaState::present;

  // These are for the other replicas, and not shown.
  std::int64_t epoch = 0;
  std::int64_t beats = 0;
  Duration lease{};
  std::string certificate;

  bool is_present() const { return state == ReplicaState::present; }

  static void describe(auto& self, auto& field) {
    field("replica_id", self.replica_id, required);
    field("address", self.address, required);
    field("state", self.state, required);
  }
};

}  // namespace provost
