#include "harness/calls/asking_target.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "control/secrets/redaction/redactor.h"

namespace provost {
namespace {

constexpr std::size_t longest_state = 16 * kibibyte;
constexpr std::size_t most_reconciliations_kept = 20;
constexpr std::string_view document_of_404 = R"({"status":404})";

// An answer that fits `applied` may be about an earlier call, unless the state before rules that
// out.
std::optional<std::string> find_doubt(const OngoingCall& call, const JsonConditions& applied) {
  const Capability& capability = *call.definition();
  const CallRecord& record = call.operation.call;
  if (!capability.is_state_from_status || record.applied == true ||
      std::ranges::count(record.attempts, Delivery::succeeded, &Attempt::delivery) > 0) {
    return std::nullopt;
  }
  const std::string& before = record.before_state.text;
  if (before.empty() || before.starts_with("\"sha256:")) {
    return capability.status->names_call
               ? std::nullopt
               : std::optional<std::string>("what it was before the call is not known");
  }
  return find_unmet_in_query(applied, before)
             ? std::nullopt
             : std::optional<std::string>("it fitted `applied` before the call too");
}

// Throws if a value is missing.
void read_status(OngoingCall& call, std::string_view document, TargetsWord& word) {
  const StatusQuery& query = call.definition()->status.value();
  const Variables variables = call.variables().without_omissions();
  const JsonConditions applied = filled(query.applied, variables);
  const JsonConditions absent = filled(query.absent, variables);
  const std::optional<std::string> against = find_unmet_in_query(applied, document);
  const bool is_absent = !absent.empty() && !find_unmet_in_query(absent, document);
  CallRecord& record = call.operation.call;
  if (against.has_value() != is_absent) {
    word.detail = "the target's answer is not clear: " +
                  against.value_or("it fits both `applied` and `absent`");
  } else if (is_absent) {
    word.finding = Presumption::absent;
  } else if (const auto doubt = find_doubt(call, applied)) {
    word = {Presumption::unclear, "the target's answer proves nothing, since " + *doubt, false};
  } else {
    word.finding = Presumption::applied;
    if (const auto id = query.resource_id ? masked_resource_id(call, document, *query.resource_id)
                                          : std::nullopt) {
      record.resource_id = id;
    }
  }
}

}  // namespace

TargetsWord ask_target(OngoingCall& call) {
  const Capability* capability = call.definition();
  if (capability == nullptr || !capability->status) {
    return {Presumption::unclear, "there is no status query for it", false};
  }
  TargetsWord word;
  try {
    const ChannelReply reply = call.courier().read(
        filled(capability->status->request, call.variables().without_omissions()),
        call.commission_for_reading());
    if (const std::optional<std::string> document = document_of_query(reply)) {
      read_status(call, *document, word);
    } else {
      word.detail = "the target could not be asked: " + reply.problem;
    }
  } catch (const Error& error) {
    word = {Presumption::unclear, std::string("its status query cannot be made: ") + error.what(),
            false};
  }
  return word;
}

Presumption finding_in_after_state(OngoingCall& call) {
  const JsonText after = call.operation.call.after_state;
  if (after.empty()) {
    return Presumption::unclear;
  }
  try {
    TargetsWord word;
    read_status(call, after.text, word);
    return word.finding;
  } catch (const MissingValue&) {
    return Presumption::unclear;
  }
}

void note_finding(Operation& operation, Presumption finding, std::string by,
                  std::string_view detail) {
  std::vector<Reconciliation>& list = operation.call.reconciliations;
  if (list.size() >= most_reconciliations_kept) {
    list.erase(list.begin());
  }
  list.push_back({finding, std::move(by), abbreviate(detail, 2 * kibibyte), now()});
}

JsonText read_state(OngoingCall& call, const std::string& moment) {
  const Capability* capability = call.definition();
  if (capability == nullptr || std::holds_alternative<std::monostate>(capability->state)) {
    return {};
  }
  std::string problem;
  try {
    const ChannelReply reply =
        call.courier().read(filled(capability->state, call.variables().without_omissions()),
                            call.commission_for_reading());
    if (const std::optional<std::string> document = document_of_query(reply)) {
      return as_json(document->size() <= longest_state ? *document : sha256(*document));
    }
    problem = reply.problem;
  } catch (const MissingValue&) {
    // The status query stands in, and may be about what only the answer tells.
    return {};
  } catch (const Error& error) {
    problem = error.what();
  }
  call.operation.warnings.push_back("the target's state " + moment +
                                    " it could not be read: " + problem);
  return {};
}

std::optional<std::string> document_of_query(const ChannelReply& reply) {
  if (reply.status == 404) {
    return std::string(document_of_404);
  }
  return reply.delivery == Delivery::succeeded && !reply.is_cut ? std::optional(reply.output)
                                                                : std::nullopt;
}

std::optional<std::string> find_unmet_in_query(const JsonConditions& conditions,
                                               std::string_view document) {
  const auto status = conditions.find("/status");
  const bool asks_for_404 =
      status != conditions.end() &&
      (status->second.text == "404" || status->second.text == R"({"equals":404})");
  if (document == document_of_404 && !asks_for_404) {
    return "it is a 404, which only {/status: 404} fits";
  }
  return find_unmet(conditions, document);
}

std::optional<std::string> masked_resource_id(const OngoingCall& call, std::string_view document,
                                              const std::string& pointer) {
  const std::optional<std::string> id = find_scalar(document, pointer);
  if (!id || id->size() > kibibyte) {
    return std::nullopt;
  }
  return redact(call.services.secrets.patterns(call.operation.caller.tenant), *id);
}

}  // namespace provost
