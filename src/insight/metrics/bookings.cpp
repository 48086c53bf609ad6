#include "insight/metrics/bookings.h"

#include <algorithm>
#include <set>

#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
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

Facets own_facets(const Operation& operation) {
  return facets_with_labels(operation.proposal.labels,
                            {.risk = std::string(name_of(operation.decision.risk))});
}

}  // namespace

std::string task_set_name(std::string_view label) {
  return abbreviate(printable(label), longest_task_set);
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
    attempt(event.name, [&] { add_occurrence(event); });
  }
  // In the order of their last events, since the last verdict in a Run is the Run's.
  for (const AuditEvent& event : events) {
    const auto own = of_operations.find(event.text("operation_id"));
    if (own != of_operations.end() && own->second.back() == &event) {
      attempt(own->first, [&] { add_operation(own->first, own->second); });
    }
  }
  for (const std::string& id : environment_ids) {
    attempt(id, [&] {
      if (const EnvironmentRecord* record = environment(id)) {
        add(*record);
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

// One entry for all that have the same facets.
void Bookings::add(const std::string& environment_id, const MeteredTraffic& traffic) {
  const EnvironmentRecord* record = environment(environment_id);
  const Facets facets = record != nullptr ? facets_of_environment(*record) : Facets();
  const auto [place, is_new] = traffic_places_.emplace(facets, bookings_.size());
  if (is_new) {
    bookings_.push_back({new_id("traffic"), Booking::Mode::first, traffic.since, facets});
  }
  Booking& booking = bookings_.at(place->second);
  booking.at = std::max(booking.at, traffic.since);
  booking.figures.add(figures_of(
      traffic, record != nullptr ? record->spec.provider_name() : std::string(no_provider)));
}

Facets Bookings::facets_of(const Operation& operation) {
  Facets facets = own_facets(operation);
  const EnvironmentRecord* living = living_environment_of(operation);
  if (facets.task_set.empty() && living != nullptr) {
    facets.task_set = facets_of_environment(*living).task_set;
  }
  return facets;
}

void Bookings::attempt(const std::string& what, const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    if (unreadable_ == Unreadable::fail || error.kind() == ErrorKind::unavailable) {
      throw;
    }
    log_line("cannot count " + what + ": " + error.what());
  }
}

const EnvironmentRecord* Bookings::environment(const std::string& environment_id) {
  if (!environments_.contains(environment_id)) {
    environments_.emplace(environment_id, services_.environments.find(tenant_, environment_id));
  }
  const std::optional<EnvironmentRecord>& record = environments_.at(environment_id);
  return record ? &*record : nullptr;
}

const EnvironmentRecord* Bookings::living_environment_of(const Operation& operation) {
  return operation.environment_id && !operation.proposal.environment.reference.empty()
             ? environment(*operation.environment_id)
             : nullptr;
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
  return facets_with_labels(environment.terms.labels, maker ? own_facets(*maker) : Facets());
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
  const Facets facets = facets_of(*found);
  const auto original = found->replay_of ? operation(*found->replay_of) : nullptr;
  const Surroundings surroundings{std::move(notes), original.get(), living_environment_of(*found)};
  bookings_.push_back({source, Booking::Mode::replace, found->created_at, facets,
                       figures_of(*found, surroundings)});
  if (!is_upkeep(*found, surroundings)) {
    Figures undecided;
    undecided.add(figure::runs);
    const std::optional<Figures> decided = figures_of_run(*found);
    bookings_.push_back({"run:" + found->run_id,
                         decided ? Booking::Mode::replace : Booking::Mode::first, found->created_at,
                         facets, decided.value_or(undecided)});
  }
  if (has_ended) {
    ended_.push_back(found);
  }
}

// These are told by the event alone, and are booked once because the cursor passes them once.
void Bookings::add_occurrence(const AuditEvent& event) {
  Figures figures;
  Facets facets;
  const bool is_stop = event.name == "environment.stopped" || event.name == "environment.destroyed";
  const bool concerns_environment = event.name == "snapshot.created" ||
                                    (is_stop && event.text("purpose") == name_of(Purpose::living));
  const EnvironmentRecord* record =
      concerns_environment ? environment(event.text("environment_id")) : nullptr;
  if (event.name == "ticket.refused" || event.name == "ticket.denied") {
    figures.add(figure::refused_tickets);
  } else if (record != nullptr) {
    facets = facets_of_environment(*record);
    if (is_stop) {
      add_auto_stop(event, *record, figures);
    } else if (const auto snapshot =
                   SnapshotRegistry(services_.database, services_.lease, services_.audit)
                       .find(tenant_, event.text("snapshot_id"))) {
      figures.add(figure::snapshot_bytes, record->spec.provider_name(),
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
