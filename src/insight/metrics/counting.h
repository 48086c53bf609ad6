// What one record adds to the figures.
#pragma once

#include "contract/environment_record.h"
#include "contract/operation.h"
#include "harness/traffic_meter.h"
#include "insight/metrics/figures.h"

namespace provost::metrics {

// For the work that has no environment, such as a call.
inline constexpr std::string_view no_provider = "none";

std::string provider_of(const Operation& operation);

// What its own record does not tell of an operation.
struct Surroundings {
  Figures notes;                              // from the audit log
  const Operation* original = nullptr;        // that it replays
  const EnvironmentRecord* living = nullptr;  // in which it ran
};

// No agent's work: making an environment, starting its server, saving it, and a person's view of
// it.
bool is_upkeep(const Operation& operation, const Surroundings& surroundings);

Figures figures_of(const Operation& operation, const Surroundings& surroundings);
// As they stand after this operation. Nothing if it leaves an earlier one's word standing.
std::optional<Figures> figures_of_run(const Operation& operation);
Figures figures_of(const MeteredTraffic& traffic, const std::string& provider);
// How it began and ended. `finished_at` is when its last operation did, if that is known.
Figures figures_of(const EnvironmentRecord& environment, std::optional<Time> finished_at);

// All the time that it has taken so far.
Figures use_of(const EnvironmentRecord& environment, Time present);
// That of a machine in a warm pool.
Figures use_of_warm_machines(const std::string& provider, Duration idle_time);

// Whether it is still there after an attempt to remove it, or could not be saved.
bool is_left_behind(const EnvironmentRecord& environment);

}  // namespace provost::metrics
