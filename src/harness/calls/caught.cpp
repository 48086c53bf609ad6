#include "harness/calls/caught.h"

#include "base/encoding.h"
#include "base/ids.h"
#include "base/over_quota.h"
#include "base/text.h"
#include "control/secrets/redaction/redactor.h"
#include "execution/channels/http/round_trip.h"
#include "execution/gateway/guarding.h"
#include "harness/dispatcher.h"
#include "harness/in_flight.h"
#include "harness/observe.h"
#include "harness/reruns/repetition.h"
#include "harness/screen/message_line.h"

namespace provost {
namespace {

CatchOutcome turned_away(int status, std::string rule, std::string reason) {
  std::string text = "Provost did not send this request: " + printable(reason) + "\n";
  return {{status, std::move(text)}, {false, std::move(rule), std::move(reason)}};
}

HttpRefusal reply_to_pass_on(HttpAnswer answer, const SharedPatterns& secrets,
                             const std::string& operation_id) {
  const std::string coding = answer.head->field("Content-Encoding").value_or("identity");
  if (answer.is_cut || (secrets && !http::equal_ignoring_case(coding, "identity"))) {
    return {502, "Provost sent this request as " + operation_id +
                     ", and withholds the reply: it is too large, or is encoded unasked\n"};
  }
  HttpRefusal reply{answer.head->status,
                    redact(secrets, answer.body, MaskStyle::same_length),
                    {{"Provost-Operation-Id", operation_id}}};
  for (http::Field& field : answer.head->fields) {
    if (is_callers_to_set(field)) {
      reply.fields.push_back({redact(secrets, field.name, MaskStyle::same_length),
                              redact(secrets, field.value, MaskStyle::same_length)});
    }
  }
  return reply;
}

CatchOutcome outcome_of(const Operation& operation, Caught& caught, Services& services) {
  const std::string told = operation.operation_id + ": " + summarize(operation);
  const std::string& rule = operation.decision.rule_id;
  const std::scoped_lock lock(caught.mutex);
  if (caught.answer && caught.answer->head) {
    return {reply_to_pass_on(std::move(*caught.answer),
                             services.secrets.patterns(operation.caller.tenant),
                             operation.operation_id),
            {true, rule}};
  }
  if (caught.answer && caught.answer->was_sent) {
    return {{502, "Provost sent this request once, and no reply came. " + told + "\n"},
            {true, rule}};
  }
  return turned_away(operation.state == OperationState::denied ? 403
                     : operation.retryable                     ? 502
                                                               : 409,
                     rule, told);
}

// Whichever way the connection's thread goes, the operation no longer looks at its client.
class Attendance {
 public:
  Attendance(Caught& caught, std::function<bool()> is_client_there) : caught_(caught) {
    caught_.is_client_there = std::move(is_client_there);
  }
  Attendance(const Attendance&) = delete;
  Attendance& operator=(const Attendance&) = delete;
  ~Attendance() {
    const std::scoped_lock lock(caught_.mutex);
    caught_.is_client_there = nullptr;
  }

 private:
  Caught& caught_;
};

// The operations that run in its environment learn of it.
class Notice {
 public:
  Notice(HeldRequests& all, HeldRequests::Place place, HeldRequests::Entry entry)
      : all_(all), place_(std::move(place)), entry_(std::move(entry)) {
    all_.add(place_, entry_);
  }
  Notice(const Notice&) = delete;
  Notice& operator=(const Notice&) = delete;
  ~Notice() { all_.remove(place_, entry_); }

 private:
  HeldRequests& all_;
  HeldRequests::Place place_;
  HeldRequests::Entry entry_;
};

// Why it was given up first, if it was.
std::optional<std::string> await_outcome(LiveOperation& live, const Catch& caught) {
  const std::shared_ptr<const Wakeup> change = live.watch();
  try {
    while (!live.progress().finished) {
      caught.wait_for(change->descriptor());
      change->clear();
    }
  } catch (const Denied& denied) {
    return std::string("its connection was ended while it waited for approval: ") + denied.what();
  } catch (const Error&) {
    return "its client left while it waited for approval";
  }
  return std::nullopt;
}

bool is_taken_over(Dispatcher& dispatcher, const std::string& tenant,
                   const std::string& environment_id) {
  return std::ranges::any_of(
      dispatcher.in_flight.naming(tenant, environment_id), [&](const std::string& id) {
        const std::optional<Operation> other = dispatcher.services.ledger.find(tenant, id);
        if (!other || !attaches_viewer(other->proposal.action) ||
            only_looks(other->proposal.action)) {
          return false;
        }
        // One that was merely proposed, as by a task, has nobody on its line.
        const std::shared_ptr<LiveOperation> live = dispatcher.in_flight.find(tenant, id);
        return live && live->message_line()->state() != MessageLine::State::waiting;
      });
}

// Such a request may be a person's log-in. What makes its target ambiguous stays, and the random
// part keeps it from being taken for another.
void withhold_content(CaughtRequest& request) {
  const std::size_t query = std::min(request.url.find('?'), request.url.size());
  const bool names_method = request.url.find("_method", query) != std::string::npos;
  request.url = request.url.substr(0, query) + (names_method ? "?_method" : "");
  std::erase_if(request.headers, [](const std::string& header) {
    return lower_case(header.substr(0, header.find(':'))).find("method") == std::string::npos;
  });
  request.body =
      "[withheld with its query and headers, since a person had taken the screen over; " +
      to_hex(random_bytes(16)) + "]";
}

// It may as well be from a page's script or a command, so nobody is asked to approve it unseen.
CatchOutcome turned_away_unseen(const Decision& decision) {
  return turned_away(403, decision.rule_id,
                     decision.effect == Effect::deny
                         ? decision.reason
                         : "it needs approval, and while a person has taken the screen over no "
                           "approver is shown a request; a log-in needs a rule that allows it");
}

}  // namespace

CatchOutcome carry_out_caught(Dispatcher& dispatcher, const Catch& caught) {
  const Identity& caller = caught.use.caller;
  const CaughtRequest& request = caught.action.request.value();
  const auto shared = std::make_shared<Caught>();
  shared->message = {request.method, caught.url, caught.fields, caught.body};
  shared->is_from_page = caught.is_from_page;
  shared->network = caught.network;
  const Attendance attendance(*shared, caught.is_client_there);
  const SubmitOptions options{.caught = shared};
  Ledger& ledger = dispatcher.services.ledger;

  std::shared_ptr<LiveOperation> live;
  std::optional<Notice> notice;
  try {
    const std::optional<Operation> sender = ledger.find(caller.tenant, request.sent_by);
    CallAction action = caught.action;
    if (action.capability.empty() && action.request && sender && sender->environment_id &&
        is_taken_over(dispatcher, caller.tenant, *sender->environment_id)) {
      const Decision decision = dispatcher.gate.preview(caller, {.action = action});
      if (decision.effect != Effect::allow) {
        return turned_away_unseen(decision);
      }
      withhold_content(*action.request);
    }
    Entry entry = dispatcher.gate.admit(
        caller, {.run_id = sender ? sender->run_id : "", .action = std::move(action)}, options);
    const HeldRequests::Place place{caller.tenant,
                                    sender ? sender->environment_id.value_or("") : ""};
    HeldRequests::Entry held{.operation_id = entry.operation_id, .is_asked_about = !entry.admitted};
    if (const auto own =
            entry.admitted ? std::nullopt : ledger.find(caller.tenant, entry.operation_id);
        own && own->state != OperationState::awaiting_approval &&
        own->finished_at == own->created_at) {
      notice.emplace(dispatcher.gate.held_requests(), place,
                     HeldRequests::Entry{own->operation_id});
      return outcome_of(*own, *shared, dispatcher.services);
    }
    held.live = live = dispatcher.start(caller, std::move(entry), options).operation;
    held.withdraw = [&dispatcher, tenant = caller.tenant,
                     id = held.operation_id](const std::string& reason) {
      dispatcher.desk.withdraw(tenant, id, reason);
    };
    notice.emplace(dispatcher.gate.held_requests(), place, std::move(held));
  } catch (const OverQuota& error) {
    return turned_away(429, std::string(guarded_host_rule), error.what());
  } catch (const Error& error) {
    return turned_away(error.kind() == ErrorKind::invalid ? 400 : 503,
                       std::string(guarded_host_rule), error.what());
  }
  const std::optional<std::string> given_up = await_outcome(*live, caught);
  if (!given_up) {
    return outcome_of(*live->wait(), *shared, dispatcher.services);
  }
  const std::string& reason = *given_up;
  if (dispatcher.desk.withdraw(caller.tenant, live->operation_id(), reason)) {
    return turned_away(408, live->wait()->decision.rule_id, live->operation_id() + ": " + reason);
  }
  return {{502, "the operation " + live->operation_id() + " has the outcome\n"},
          {true, std::string(guarded_host_rule)}};
}

CatchOutcome outcome_for_page(HttpAnswer answer, const Operation& operation, Services& services) {
  const std::string& rule = operation.decision.rule_id;
  if (answer.head) {
    return {reply_to_pass_on(std::move(answer), services.secrets.patterns(operation.caller.tenant),
                             operation.operation_id),
            {true, rule}};
  }
  if (answer.was_sent) {
    return {{502, "Provost sent this request once, and no reply came\n"}, {true, rule}};
  }
  return turned_away(502, rule, "its server could not be reached");
}

}  // namespace provost
