#include "insight/metrics/bookings.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/metrics_report.h"
#include "control/environments/snapshot_registry.h"
#include "harness/living/end_reasons.h"
#include "harness/services.h"
#include "insight/metrics/counting.h"

namespace provost::metrics {
namespace {

constexpr std::size_t longest_task_set = 128;
constexpr std::size_t operations_before_a_stop = 16;

Facets facets_with_labels(const std::map<std::string, std::string>& labels, Facets facets) {
  if (const auto label = labels.find(std::string(task_set_label)); label != labels.end()) {
    facets.task_set = task_set_name(label->second);
  }
  return facets;
}

void note_first(Figures& notes, std::string_view note, Time time) {
  if (notes[note] == 0) {
    notes.add(note, time.time_since_epoch().count());
  }
}

// One record that cannot be read must not stop all counting for ever.
void passing_over_damage(const std::string& what, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unavailable) {
      throw;
    }
    log_line("cannot count " + what + ": " + error.what());
  }
}

}  // namespace

std::string task_set_name(std::string_view label) {
  return abbreviate(printable(label), longest_task_set);
}

Facets facets_of(const Operation& operation) {
  return facets_with_labels(operation.proposal.labels,
                            {.risk = std::string(name_of(operation.decision.risk))});
}

void Bookings::add(const std::vector<AuditEvent>& events) {
  std::map<std::string, std::vector<const AuditEvent*>> of_operations;
  std::set<std::string> environment_ids;
  for (const AuditEvent& event : events) {
    if (event.name.starts_with("operation.")) {
      of_operations[event.text("operation_id")].push_back(&event);
    } else if (event.name.starts_with("environment.") && event.name != "environment.network") {
      environment_ids.insert(event.text("environment_id"));
    }
    passing_over_damage(event.name, [&] { add_occurrence(event); });
  }
  // In the order of their last events, since the last verdict in a Run is the Run's.
  for (const AuditEvent& event : events) {
    const auto own = of_operations.find(event.text("operation_id"));
    if (own != of_operations.end() && own->second.back() == &event) {
      passing_over_damage(own->first, [&] { add_operation(own->first, own->second); });
    }
  }
  for (const std::string& id : environment_ids) {
    passing_over_damage(id, [&] {
      if (const auto environment = services_.environments.find(tenant_, id)) {
        add(*environment);
      }
    });
  }
}

void Bookings::add(const EnvironmentRecord& environment) {
  const std::string& id = environment.environment_id;
  const Facets facets = facets_of_environment(environment);
  const bool is_living = environment.purpose == Purpose::living;
  const Time at = environment.created_at;
  std::optional<Time> finished_at;
  if (environment.purpose == Purpose::action && environment.destroyed_at && !environment.problem) {
    for (const OperationSummary& last :
         services_.ledger.list(tenant_, std::nullopt, {.limit = 1, .environment_id = id})) {
      const auto found = operation(last.operation_id);
      finished_at = found && found->proposal.environment.reference.empty() ? found->finished_at
                                                                           : std::nullopt;
    }
  }
  Figures figures = figures_of(environment, finished_at);
  if (is_living) {
    const Time hour =
        std::chrono::floor<std::chrono::hours>(environment.destroyed_at.value_or(now()));
    bookings_.push_back({"use:" + id, Booking::Mode::reach, std::max(at, hour), facets,
                         use_of(environment, now())});
  } else if (environment.destroyed_at) {
    figures.add(use_of(environment, now()));
  }
  bookings_.push_back({"env:" + id, Booking::Mode::replace, at, facets, std::move(figures)});
  if (is_left_behind(environment)) {
    Figures failure;
    failure.add(figure::failed_cleanups);
    bookings_.push_back({"left:" + id, Booking::Mode::first, at, facets, std::move(failure)});
  }
}

std::shared_ptr<const Operation> Bookings::operation(const std::string& operation_id) {
  if (const auto known = operations_.find(operation_id); known != operations_.end()) {
    return known->second;
  }
  std::optional<Operation> found = services_.ledger.find(tenant_, operation_id);
  return operations_[operation_id] =
             found ? std::make_shared<const Operation>(std::move(*found)) : nullptr;
}

Facets Bookings::facets_of_environment(const EnvironmentRecord& environment) {
  const auto maker = operation(environment.operation_id);
  return facets_with_labels(environment.terms.labels, maker ? facets_of(*maker) : Facets());
}

void Bookings::add_operation(const std::string& operation_id,
                             const std::vector<const AuditEvent*>& events) {
  const std::shared_ptr<const Operation> found = operation(operation_id);
  if (!found) {
    return;
  }
  const std::string source = "op:" + operation_id;
  Figures notes = [&] {
    Snapshot snapshot = services_.database.read();
    return booked_by(snapshot, tenant_, source);
  }();
  if (found->expired_at && !notes.empty()) {
    return;
  }
  bool has_ended = false;
  for (const AuditEvent* event : events) {
    const auto state = enum_named<OperationState>(event->text("state"));
    if (state == OperationState::cancelling || event->name == "operation.cancel_requested") {
      note_first(notes, figure::cancel_asked_at, event->time);
    }
    if (state == OperationState::unknown) {
      note_first(notes, figure::lost_at, event->time);
    }
    if (state && !is_unsettled(*state) && notes[figure::lost_at] != 0) {
      note_first(notes, figure::found_at, event->time);
    }
    const auto before = enum_named<OperationState>(event->text("previous_state"));
    has_ended = has_ended || (state && !is_unsettled(*state) && (!before || is_unsettled(*before)));
  }
  Facets facets = facets_of(*found);
  if (facets.task_set.empty() && found->environment_id &&
      !found->proposal.environment.reference.empty()) {
    if (const auto place = services_.environments.find(tenant_, *found->environment_id)) {
      facets.task_set = facets_of_environment(*place).task_set;
    }
  }
  const auto original = found->replay_of ? operation(*found->replay_of) : nullptr;
  bookings_.push_back({source, Booking::Mode::replace, found->created_at, facets,
                       figures_of(*found, notes, original.get())});

  Figures of_run;
  of_run.add(figure::runs);
  of_run.add(figure::verified_runs, provider_of(*found), found->verdict == Verdict::verified);
  const bool decides_run = found->verdict != Verdict::unverified ||
                           (!found->proposal.checks.empty() && !is_in_flight(found->state));
  bookings_.push_back({"run:" + found->run_id,
                       decides_run ? Booking::Mode::replace : Booking::Mode::first,
                       found->created_at, facets, std::move(of_run)});
  if (has_ended) {
    ended_.push_back(found);
  }
}

// These are told by the event alone, and are booked once because the cursor passes them once.
void Bookings::add_occurrence(const AuditEvent& event) {
  Figures figures;
  Facets facets;
  const bool is_stop = event.name == "environment.stopped" || event.name == "environment.destroyed";
  const bool concerns_environment = event.name == "environment.network" ||
                                    event.name == "snapshot.created" ||
                                    (is_stop && event.text("purpose") == name_of(Purpose::living));
  if (event.name == "ticket.refused" || event.name == "ticket.denied") {
    figures.add(figure::refused_tickets);
  } else if (const auto environment =
                 concerns_environment
                     ? services_.environments.find(tenant_, event.text("environment_id"))
                     : std::nullopt) {
    const std::string provider = environment->spec.provider_name();
    facets = facets_of_environment(*environment);
    if (is_stop) {
      add_auto_stop(event, *environment, figures);
    } else if (event.name == "environment.network") {
      figures = figures_of(from_json_text<NetworkEvent>(event.text("network_event"), event.name),
                           provider);
    } else if (const auto snapshot =
                   SnapshotRegistry(services_.database, services_.lease, services_.audit)
                       .find(tenant_, event.text("snapshot_id"))) {
      figures.add(figure::snapshot_bytes, provider,
                  static_cast<std::int64_t>(snapshot->copied_bytes));
    }
  }
  if (!figures.empty()) {
    bookings_.push_back({"event:" + std::to_string(event.sequence), Booking::Mode::first,
                         event.time, facets, std::move(figures)});
  }
}

// The ledger says whether it was idle, and not the clock that stopped it.
void Bookings::add_auto_stop(const AuditEvent& event, const EnvironmentRecord& environment,
                             Figures& figures) {
  const bool is_end = event.name == "environment.destroyed";
  const std::string reason = event.text(is_end ? "end_reason" : "stop_reason");
  figures.add(figure::auto_stops,
              reason.starts_with(idle_reason) || reason.starts_with(hard_lifetime_reason));
  if (!reason.starts_with(idle_reason) || (!is_end && !event.text("end_reason").empty())) {
    return;
  }
  const Time stop = is_end && !environment.trace.empty() ? environment.trace[0].at : event.time;
  const auto was_cut_short = [&](const OperationSummary& summary) {
    const auto one = operation(summary.operation_id);
    return one && one->proposal.exec() != nullptr && one->started_at && *one->started_at < stop &&
           one->operation_id != environment.start_operation_id &&
           one->state != OperationState::completed && one->ended_at &&
           *one->ended_at > stop - environment.terms.idle_ttl.value_or(Duration());
  };
  figures.add(
      figure::wrongful_auto_stops,
      std::ranges::any_of(services_.ledger.list(tenant_, std::nullopt,
                                                {.limit = operations_before_a_stop,
                                                 .environment_id = environment.environment_id}),
                          was_cut_short));
}

}  // namespace provost::metrics
