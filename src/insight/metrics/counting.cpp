#include "insight/metrics/counting.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "control/ledger/ledger.h"
#include "control/policy/destination_rules.h"

namespace provost::metrics {
namespace {

// A size that was not asked for counts as these, since a default limit is no reservation.
constexpr double usual_cpu = 1;
constexpr std::uint64_t usual_megabytes = 1024;
constexpr std::size_t longest_host = 512;
// Far above what anything takes, and low enough for a million of them to be added.
constexpr double largest_product = 9e15;

std::int64_t times(double size, Duration time) {
  return std::llround(std::clamp(size * static_cast<double>(time.count()), 0.0, largest_product));
}

Duration between(Time first, Time last) {
  return std::chrono::ceil<Duration>(last - first);
}

Time noted_time(const Figures& notes, std::string_view note) {
  return Time(std::chrono::microseconds(notes[note]));
}

const TraceStep* find_step(const Operation& operation, std::string_view name) {
  const auto found = std::ranges::find(operation.trace, name, &TraceStep::step);
  return found == operation.trace.end() ? nullptr : &*found;
}

bool has_run(const Operation& operation) {
  return operation.state == OperationState::completed ||
         operation.state == OperationState::compensated;
}

// By its own word, which is all that one would have without a verifier. To ask for a verdict on an
// environment is to say that the work there is done.
bool claims_success(const Operation& operation) {
  if (std::holds_alternative<VerifyAction>(operation.proposal.action)) {
    return has_run(operation);
  }
  if (operation.call.applied) {
    return *operation.call.applied;
  }
  return operation.result && operation.result->ending.succeeded();
}

bool is_unresolved(const Operation& operation) {
  return operation.state == OperationState::unknown ||
         operation.state == OperationState::needs_human;
}

bool is_same_outcome(const Operation& one, const Operation& other) {
  const auto exit_code = [](const Operation& operation) {
    return operation.result ? operation.result->ending.exit_code : std::nullopt;
  };
  return has_run(one) == has_run(other) && one.verdict == other.verdict &&
         exit_code(one) == exit_code(other);
}

void count_outcome(const Operation& operation, const Operation* original, Figures& figures) {
  const bool is_verified = operation.verdict == Verdict::verified;
  const bool has_failed = operation.verdict == Verdict::failed;
  figures.add(figure::verified, is_verified);
  figures.add(figure::failed, has_failed);
  if (is_unsettled(operation.state) || operation.state == OperationState::denied) {
    return;
  }
  if (original != nullptr) {
    figures.add(figure::replays);
    figures.add(figure::reproduced, is_same_outcome(operation, *original));
  }
  figures.add(figure::attempted);
  figures.add(figure::completed, has_run(operation));
  if (claims_success(operation)) {
    figures.add(figure::claimed, is_verified || has_failed);
    figures.add(figure::false_successes, has_failed);
  }
  if (operation.proposal.exec() != nullptr && has_run(operation)) {
    figures.add(figure::commands);
    figures.add(figure::good_commands, is_verified || (operation.verdict == Verdict::unverified &&
                                                       claims_success(operation)));
  }
}

void count_cancel(const Operation& operation, const Figures& notes, Figures& figures) {
  const bool was_asked = notes[figure::cancel_asked_at] != 0;
  if (!was_asked && !(operation.state == OperationState::cancelled && operation.started_at)) {
    return;
  }
  figures.add(figure::cancels);
  if (!is_unsettled(operation.state)) {
    figures.add(figure::completed_cancels);
    // A command may be gone before the request to cancel it is on record.
    const Time gone = operation.ended_at.value_or(operation.finished_at.value_or(Time()));
    figures.add_sample(
        figure::cancel_latency,
        was_asked ? between(noted_time(notes, figure::cancel_asked_at), gone) : Duration::zero());
  }
}

void count_recovery(const Operation& operation, const Figures& notes, Figures& figures) {
  const bool was_lost = notes[figure::lost_at] != 0;
  if (!was_lost && find_step(operation, "follow") == nullptr &&
      find_step(operation, take_over_step) == nullptr) {
    return;
  }
  figures.add(figure::interrupted);
  if (is_unsettled(operation.state)) {
    return;
  }
  figures.add(figure::recovered);
  if (notes[figure::found_at] != 0) {
    figures.add_sample(figure::reconciliation_time, between(noted_time(notes, figure::lost_at),
                                                            noted_time(notes, figure::found_at)));
  }
}

void count_steps(const Operation& operation, Figures& figures) {
  if (const TraceStep* save = find_step(operation, "save")) {
    figures.add(figure::saves);
    figures.add(figure::failed_saves, save->failure.has_value());
  }
  // Any later failure is in the record of its environment.
  const TraceStep* provision = find_step(operation, "provision");
  if (provision != nullptr && provision->failure && !operation.environment_id &&
      operation.proposal.environment.reference.empty()) {
    figures.add(figure::provisions);
    figures.add(figure::failed_provisions);
  }
  figures.add(figure::unconfirmed_stops,
              operation.state == OperationState::unknown && operation.proposal.call() == nullptr &&
                  operation.reason.value_or("").find("may still be") != std::string::npos);
  if (const auto& page = operation.screen.page) {
    figures.add(figure::refused_targets, page->refused.value_or("").starts_with("wrong_"));
  }
}

// That of a living environment is metered, so only what its checks did is left.
void count_network(const Operation& operation, Figures& figures) {
  const bool is_metered = !operation.proposal.environment.reference.empty();
  for (const NetworkEvent& event : operation.network_events) {
    if (is_metered && !event.check) {
      continue;
    }
    const auto count = static_cast<std::int64_t>(event.count);
    if (!event.allowed) {
      figures.add(figure::blocked, event.host, count);
    } else if (event.rule == open_network_rule && !event.method) {
      figures.add(figure::unexpected_egress, count);
    }
    figures.add(figure::installs, event.package ? count : 0);
    figures.add(figure::network_bytes, provider_of(operation),
                static_cast<std::int64_t>(event.bytes_sent + event.bytes_received));
  }
}

void add_time(Figures& figures, const std::string& provider, const ResourceBudget& budget,
              Duration busy, Duration idle) {
  const double thousandths = 1000 * budget.cpu.value_or(usual_cpu);
  const auto memory = static_cast<double>(budget.memory_mb.value_or(usual_megabytes));
  figures.add(figure::busy_cpu, provider, times(thousandths, busy));
  figures.add(figure::busy_memory, provider, times(memory, busy));
  figures.add(figure::idle_cpu, provider, times(thousandths, idle));
  figures.add(figure::idle_memory, provider, times(memory, idle));
}

}  // namespace

std::string provider_of(const Operation& operation) {
  return operation.provenance.provider.empty() ? std::string(no_provider)
                                               : operation.provenance.provider;
}

bool is_upkeep(const Operation& operation, const Surroundings& surroundings) {
  const Action& action = operation.proposal.action;
  return std::holds_alternative<LifecycleAction>(action) || attaches_viewer(action) ||
         (std::holds_alternative<VerifyAction>(action) && operation.proposal.checks.empty() &&
          operation.verdict == Verdict::unverified) ||
         (surroundings.living != nullptr &&
          surroundings.living->start_operation_id == operation.operation_id);
}

Figures figures_of(const Operation& operation, const Surroundings& surroundings) {
  const Figures& notes = surroundings.notes;
  Figures figures;
  for (const std::string_view note : {figure::cancel_asked_at, figure::lost_at, figure::found_at}) {
    figures.add(note, notes[note]);
  }
  figures.add(figure::operations);
  figures.add(figure::denied, operation.state == OperationState::denied);
  figures.add(figure::unresolved, is_unresolved(operation));
  count_recovery(operation, notes, figures);
  if (!is_upkeep(operation, surroundings)) {
    count_outcome(operation, surroundings.original, figures);
    count_cancel(operation, notes, figures);
  }
  if (is_in_flight(operation.state)) {
    return figures;
  }
  count_steps(operation, figures);
  count_network(operation, figures);
  for (const Artifact& artifact : operation.artifacts) {
    figures.add(figure::artifact_bytes, provider_of(operation),
                static_cast<std::int64_t>(artifact.size));
    figures.add(figure::redactions, artifact.scan_status == ScanStatus::redacted ||
                                        artifact.scan_status == ScanStatus::contains_secret);
  }
  return figures;
}

std::optional<Figures> figures_of_run(const Operation& operation) {
  const bool is_judged = operation.verdict != Verdict::unverified;
  const bool has_gone_wrong =
      !is_unsettled(operation.state) && !(has_run(operation) && claims_success(operation));
  if (!is_judged && !has_gone_wrong) {
    return std::nullopt;
  }
  Figures figures;
  figures.add(figure::runs);
  figures.add(figure::judged_runs, is_judged);
  figures.add(figure::verified_runs, provider_of(operation),
              operation.verdict == Verdict::verified);
  return figures;
}

Figures figures_of(const MeteredTraffic& traffic, const std::string& provider) {
  Figures figures;
  for (const auto& [host, count] : traffic.blocked) {
    figures.add(figure::blocked, host.empty() ? all_others : utf8_prefix(host, longest_host),
                count);
  }
  figures.add(figure::unexpected_egress, traffic.unexpected);
  figures.add(figure::installs, traffic.packages);
  figures.add(figure::network_bytes, provider, traffic.bytes);
  return figures;
}

Figures figures_of(const EnvironmentRecord& environment, std::optional<Time> finished_at) {
  Figures figures;
  const EnvironmentSpec& spec = environment.spec;
  if (environment.ready_at) {
    const Duration time = between(environment.created_at, *environment.ready_at);
    figures.add_sample(figure::time_to_ready, time);
    if (environment.boundary.provisioning != Provisioning::warm) {
      figures.add_sample(figure::cold_start, time);
    }
    figures.add(figure::system, spec.origin.image ? spec.origin.image->digest : "host", 1);
  }
  if (environment.ready_at || environment.is_gone()) {
    figures.add(figure::provisions);
    figures.add(figure::failed_provisions, !environment.ready_at);
    figures.add(figure::environments, spec.provider_name(), 1);
    figures.add(figure::check_environments, environment.purpose == Purpose::check);
  }
  figures.add(figure::cleanups, environment.is_gone() || is_left_behind(environment));
  if (!environment.trace.empty()) {
    finished_at = environment.trace.front().at;
  }
  if (environment.destroyed_at && finished_at) {
    figures.add(figure::teardowns);
    figures.add(figure::teardown_ms, times(1, between(*finished_at, *environment.destroyed_at)));
  }
  return figures;
}

Figures use_of(const EnvironmentRecord& environment, Time present) {
  const EnvironmentSpec& spec = environment.spec;
  const std::string provider = spec.provider_name();
  const Duration lifetime =
      between(environment.created_at, environment.destroyed_at.value_or(present));
  const bool is_living = environment.purpose == Purpose::living;
  // One that was put aside has had no processes for most of its life.
  const Duration of_single = environment.problem ? Duration::zero() : lifetime;
  const Duration busy = is_living ? environment.busy_time : of_single;
  const Duration running = busy + environment.idle_time;
  Figures figures;
  figures.add(figure::life_ms, times(1, lifetime));
  figures.add(figure::busy_ms, times(1, busy));
  figures.add(figure::idle_ms, environment.idle_time.count());
  add_time(figures, provider, spec.budget, busy, environment.idle_time);
  figures.add(figure::disk, provider,
              times(static_cast<double>(spec.budget.disk_mb.value_or(usual_megabytes)), lifetime));
  figures.add(figure::browser_ms, provider,
              times(spec.kind == EnvironmentKind::code ? 0 : 1, running));
  figures.add(figure::gpu_ms, provider, times(static_cast<double>(spec.devices.size()), running));
  if (environment.boundary.provisioning == Provisioning::warm) {
    figures.add(figure::warm_used_ms, times(1, running));
  }
  return figures;
}

Figures use_of_warm_machines(const std::string& provider, Duration idle_time) {
  Figures figures;
  figures.add(figure::warm_idle_ms, idle_time.count());
  add_time(figures, provider, {}, Duration::zero(), idle_time);
  return figures;
}

bool is_left_behind(const EnvironmentRecord& environment) {
  if (environment.state == EnvironmentState::destroyed) {
    return false;
  }
  if (environment.purpose != Purpose::living) {
    return environment.problem.has_value() && environment.ready_at.has_value();
  }
  return !environment.trace.empty() && environment.trace.back().failure.has_value();
}

}  // namespace provost::metrics
