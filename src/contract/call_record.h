// What the ledger holds about the call of a capability, beyond what it holds of any operation.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "contract/channel.h"

namespace provost {

struct Candidate {
  std::string route;
  std::string channel;
  std::optional<double> score;                 // from 0 to 1; absent if it was not eligible
  std::optional<std::string> rejected_reason;  // absent for the one that was chosen

  static void describe(auto& self, auto& field) {
    field("route", self.route);
    field("channel", self.channel);
    field("score", self.score);
    field("rejected_reason", self.rejected_reason);
  }
};

struct Routing {
  std::string selected_route;
  std::string selected_channel;
  std::vector<Candidate> candidates;

  static void describe(auto& self, auto& field) {
    field("selected_route", self.selected_route);
    field("selected_channel", self.selected_channel);
    field("candidates", self.candidates);
  }
};

// One sending. It is on disk, as `unknown`, before anything leaves.
struct Attempt {
  std::string route;
  Delivery delivery = Delivery::unknown;
  std::string problem;
  Time started_at;
  std::optional<Time> ended_at;

  static void describe(auto& self, auto& field) {
    field("route", self.route);
    field("delivery", self.delivery);
    field("problem", self.problem);
    field("started_at", self.started_at);
    field("ended_at", self.ended_at);
  }
};

enum class Presumption : std::uint8_t { unclear, applied, absent };
constexpr auto names_of(Presumption) {
  return names("unclear", "applied", "absent");
}

// What the target, or a person, has said about whether it happened.
struct Reconciliation {
  Presumption finding = Presumption::unclear;
  std::string by;  // "target", or the person's subject
  std::string detail;
  Time at;

  static void describe(auto& self, auto& field) {
    field("finding", self.finding);
    field("by", self.by);
    field("detail", self.detail);
    field("at", self.at);
  }
};

struct CallRecord {
  std::optional<std::string> capability_digest;
  std::optional<std::string> outside_id;  // what the target knows it by, unless that is its id
  std::optional<std::string> target_resource_id;
  std::optional<std::string> resource_id;  // what the target calls the thing that it made
  std::optional<bool> applied;             // absent until it is known
  JsonText before_state;
  JsonText after_state;
  std::optional<Routing> routing;
  std::vector<Attempt> attempts;
  std::vector<Reconciliation> reconciliations;
  bool cancel_requested = false;  // so it is never sent again
  std::optional<std::string> compensated_by;
  // The replica that fell silent while it had the call, and so may yet send it.
  std::optional<std::string> taken_from;

  static void describe(auto& self, auto& field) {
    field("capability_digest", self.capability_digest);
    field("outside_id", self.outside_id);
    field("target_resource_id", self.target_resource_id);
    field("resource_id", self.resource_id);
    field("applied", self.applied);
    field("before_state", self.before_state);
    field("after_state", self.after_state);
    field("routing", self.routing);
    field("attempts", self.attempts);
    field("reconciliations", self.reconciliations);
    field("cancel_requested", self.cancel_requested);
    field("compensated_by", self.compensated_by);
    field("taken_from", self.taken_from);
  }
};

// A person's word on an outcome that nobody else could tell.
struct ResolutionRequest {
  bool applied = false;
  std::string note;
  std::optional<std::string> resource_id;

  static void describe(auto& self, auto& field) {
    field("applied", self.applied, required);
    field("note", self.note);
    field("resource_id", self.resource_id);
  }
};

}  // namespace provost
