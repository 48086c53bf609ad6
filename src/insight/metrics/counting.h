// What one record adds to the figures.
#pragma once

#include "contract/environment_record.h"
#include "contract/operation.h"
#include "insight/metrics/figures.h"

namespace provost::metrics {

// For the work that has no environment, such as a call.
inline constexpr std::string_view no_provider = "none";

std::string provider_of(const Operation& operation);

// `notes` has what the audit log alone tells of it. `original` is the one that it replays, or null.
Figures figures_of(const Operation& operation, const Figures& notes, const Operation* original);
Figures figures_of(const NetworkEvent& event, const std::string& provider);
// How it began and ended. `finished_at` is when its last operation did, if that is known.
Figures figures_of(const EnvironmentRecord& environment, std::optional<Time> finished_at);

// All the time that it has taken so far.
Figures use_of(const EnvironmentRecord& environment, Time present);
// That of a machine in a warm pool.
Figures use_of_warm_machines(const std::string& provider, Duration idle_time);

// Whether it is still there after an attempt to remove it, or could not be saved.
bool is_left_behind(const EnvironmentRecord& environment);

}  // namespace provost::metrics
