// A person's yes or no to one exact action. An approval is evidence toward a ticket, and is used
// once.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contract/action.h"
#include "contract/decision.h"
#include "contract/identity.h"
#include "contract/proposal.h"

namespace provost {

enum class ApprovalState : std::uint8_t { pending, approved, denied, expired, withdrawn };
constexpr auto names_of(ApprovalState) {
  return names("pending", "approved", "denied", "expired", "withdrawn");
}

struct Vote {
  Identity voter;
  bool approves = false;
  std::string comment;
  Time at;
  std::optional<std::string> lapsed;  // why this yes no longer counts

  static void describe(auto& self, auto& field) {
    field("identity", self.voter);
    field("approves", self.approves);
    field("comment", self.comment);
    field("at", self.at);
    field("lapsed", self.lapsed);
  }
};

// What follows a yes.
enum class Sequel : std::uint8_t {
  runs,         // the parked operation goes on
  runs_if_met,  // the same, but only while its caller is still there, in this daemon
  is_claimed,   // the caller asks again, and then gets its ticket or environment
};
constexpr auto names_of(Sequel) {
  return names("runs", "runs_while_caller_waits", "caller_asks_again");
}

struct Approval {
  std::string approval_id;
  ApprovalState state = ApprovalState::pending;
  std::string operation_id;
  std::vector<std::string> joined;  // operations that asked for the same, and share its outcome
  Identity caller;

  Proposal proposal;  // with secrets masked
  std::string command;
  std::string target;
  std::string tier;                   // the `environment` of its capability
  std::vector<std::string> requests;  // what each of a capability's routes would send
  std::string unrecoverable;
  bool streams_input = false;  // which nobody can see beforehand
  Origin origin;               // what the daemon had fixed for it, such as the captured workspace
  std::string folder_digest;   // of a host workspace that is used as it is, and must stay the same
  std::string environment_id;  // that it acts in or on, or that its request was caught from
  std::vector<std::string> unpinned;      // files that can differ from what the approvers saw
  std::vector<std::string> contributors;  // other users who have worked there, and so have no say
  std::string binding;                    // a hash of all that the yes is for

  Decision decision;
  std::vector<Vote> votes;
  Sequel sequel = Sequel::runs;
  std::vector<std::string> ticket_nonces;  // of the tickets that were handed to its caller
  std::optional<std::string> reason;       // why it was withdrawn
  Time created_at;
  Time expires_at;
  std::optional<Time> decided_at;
  std::optional<Time> closed_at;  // it has been used, or can no longer be

  static void describe(auto& self, auto& field) {
    field("approval_id", self.approval_id);
    field("state", self.state);
    field("operation_id", self.operation_id);
    field("joined", self.joined);
    field("identity", self.caller);
    field("command", self.command);
    field("target", self.target);
    field("tier", self.tier);
    field("requests", self.requests);
    field("unrecoverable", self.unrecoverable);
    field("proposal", self.proposal);
    field("streams_input", self.streams_input);
    field("origin", self.origin);
    field("folder_digest", self.folder_digest);
    field("environment_id", self.environment_id);
    field("unpinned", self.unpinned);
    field("contributors", self.contributors);
    field("binding", self.binding);
    field("decision", self.decision);
    field("votes", self.votes);
    field("sequel", self.sequel);
    field("ticket_nonces", self.ticket_nonces);
    field("reason", self.reason);
    field("created_at", self.created_at);
    field("expires_at", self.expires_at);
    field("decided_at", self.decided_at);
    field("closed_at", self.closed_at);
  }
};

inline constexpr std::string_view lost_input_warning =
    "its standard input is dropped, because its caller does not wait for the approval";

inline constexpr std::string_view waiting_for_approval = "waiting for approval: ";
// Tells a person what is being waited for, and how that is given.
inline std::string waiting_line(const std::string& approval_id) {
  return std::string(waiting_for_approval) + "provost approval show|approve|deny " + approval_id;
}

struct VoteRequest {
  std::string comment;

  static void describe(auto& self, auto& field) { field("comment", self.comment); }
};

// Lists come newest first.
struct ApprovalFilter {
  std::optional<ApprovalState> state;
  std::optional<std::string> before;  // an approval id
  std::size_t limit = 100;
};

}  // namespace provost
