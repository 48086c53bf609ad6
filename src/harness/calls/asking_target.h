// What a capability's own queries say about its target.
#pragma once

#include <optional>
#include <string>

#include "harness/calls/ongoing_call.h"

namespace provost {

struct TargetsWord {
  Presumption finding = Presumption::unclear;
  std::string detail;
  bool may_change = true;  // asking again could give another answer
  Time asked_at = now();
};

// By the status query. If the call has happened, it also gets the id of its resource.
TargetsWord ask_target(OngoingCall& call);

// The same from the state after the call, for a capability with `is_state_from_status`.
Presumption finding_in_after_state(OngoingCall& call);

void note_finding(Operation& operation, Presumption finding, std::string by,
                  std::string_view detail);

// The target's state, if the capability says how to read it. A failure is only a warning.
JsonText read_state(OngoingCall& call, const std::string& moment);

// What the conditions of a query are about. A 404 is the document {"status": 404}, whatever its
// body. Nothing if the target has not answered.
std::optional<std::string> document_of_query(const ChannelReply& reply);

// As find_unmet(), but a 404 meets only conditions that ask for it: it may be a mistyped URL's.
std::optional<std::string> find_unmet_in_query(const JsonConditions& conditions,
                                               std::string_view document);

std::optional<std::string> masked_resource_id(const OngoingCall& call, std::string_view document,
                                              const std::string& pointer);

}  // namespace provost
