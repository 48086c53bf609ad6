// Figures are named sums. All metrics are made of them, so those of any two spans of time can be
// added, and those of an outcome that is corrected can be taken back.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace provost::metrics {

// The names are stored, so one that has been released keeps its meaning.
namespace figure {

// Of operations.
inline constexpr std::string_view operations = "operations";
inline constexpr std::string_view denied = "denied";
inline constexpr std::string_view completed = "completed";
inline constexpr std::string_view attempted = "attempted";  // it has ended, and was not denied
inline constexpr std::string_view verified = "verified";
inline constexpr std::string_view failed = "failed";
inline constexpr std::string_view claimed = "claimed";  // success, and has a verdict on that
inline constexpr std::string_view false_successes = "false_successes";
inline constexpr std::string_view commands = "commands";
inline constexpr std::string_view good_commands = "good_commands";
inline constexpr std::string_view unresolved = "unresolved";
inline constexpr std::string_view unconfirmed_stops = "unconfirmed_stops";
inline constexpr std::string_view interrupted = "interrupted";
inline constexpr std::string_view recovered = "recovered";
inline constexpr std::string_view cancels = "cancels";
inline constexpr std::string_view completed_cancels = "completed_cancels";
inline constexpr std::string_view saves = "saves";
inline constexpr std::string_view failed_saves = "failed_saves";
inline constexpr std::string_view replays = "replays";
inline constexpr std::string_view reproduced = "reproduced";
inline constexpr std::string_view installs = "installs";
inline constexpr std::string_view redactions = "redactions";
inline constexpr std::string_view refused_targets = "refused_targets";
inline constexpr std::string_view refused_tickets = "refused_tickets";
inline constexpr std::string_view unexpected_egress = "unexpected_egress";
inline constexpr std::string_view runs = "runs";
inline constexpr std::string_view judged_runs = "judged_runs";

// Of environments.
inline constexpr std::string_view provisions = "provisions";
inline constexpr std::string_view failed_provisions = "failed_provisions";
inline constexpr std::string_view cleanups = "cleanups";
inline constexpr std::string_view failed_cleanups = "failed_cleanups";
inline constexpr std::string_view auto_stops = "auto_stops";
inline constexpr std::string_view wrongful_auto_stops = "wrongful_auto_stops";
inline constexpr std::string_view teardowns = "teardowns";
inline constexpr std::string_view teardown_ms = "teardown_ms";
inline constexpr std::string_view check_environments = "check_environments";
inline constexpr std::string_view life_ms = "life_ms";
inline constexpr std::string_view busy_ms = "busy_ms";
inline constexpr std::string_view idle_ms = "idle_ms";
inline constexpr std::string_view warm_claims = "warm_claims";
inline constexpr std::string_view warm_misses = "warm_misses";
inline constexpr std::string_view warm_idle_ms = "warm_idle_ms";
inline constexpr std::string_view warm_used_ms = "warm_used_ms";

// These begin a name. It goes on with a provider...
inline constexpr std::string_view verified_runs = "verified_runs:";
inline constexpr std::string_view environments = "environments:";
inline constexpr std::string_view busy_cpu = "busy_cpu:";        // thousandths of one, times ms
inline constexpr std::string_view busy_memory = "busy_memory:";  // MiB times ms
inline constexpr std::string_view idle_cpu = "idle_cpu:";
inline constexpr std::string_view idle_memory = "idle_memory:";
inline constexpr std::string_view disk = "disk:";  // MiB times ms
inline constexpr std::string_view browser_ms = "browser_ms:";
inline constexpr std::string_view gpu_ms = "gpu_ms:";
inline constexpr std::string_view snapshot_bytes = "snapshot_bytes:";
inline constexpr std::string_view network_bytes = "network_bytes:";
inline constexpr std::string_view artifact_bytes = "artifact_bytes:";
// ...with a host; with the digest of a system, or `host`...
inline constexpr std::string_view blocked = "blocked:";
inline constexpr std::string_view system = "system:";
// ...or, for a histogram, with a number of milliseconds or `sum`.
inline constexpr std::string_view time_to_ready = "ready:";
inline constexpr std::string_view cold_start = "cold:";
inline constexpr std::string_view cancel_latency = "cancel:";
inline constexpr std::string_view reconciliation_time = "reconcile:";

// Notes that a source keeps for itself, as microseconds since 1970. They are added to no tally.
inline constexpr std::string_view cancel_asked_at = "_cancel";
inline constexpr std::string_view lost_at = "_lost";
inline constexpr std::string_view found_at = "_found";

}  // namespace figure

// Stands for the hosts, systems and task sets beyond those that a tally keeps apart.
inline constexpr std::string_view all_others = "(other)";

class Figures {
 public:
  using Values = std::map<std::string, std::int64_t, std::less<>>;

  static Figures parse(std::string_view stored);
  std::string stored() const;

  const Values& values() const { return values_; }
  bool empty() const { return values_.empty(); }
  std::int64_t operator[](std::string_view name) const;
  // Those whose names begin so, by the rest of their names; and their sum.
  Values family(std::string_view start) const;
  std::int64_t total(std::string_view start) const;

  // These saturate.
  void add(std::string_view name, std::int64_t amount = 1);
  void add(std::string_view start, std::string_view rest, std::int64_t amount);
  void add(const Figures& other, int sign = 1);
  // Leaves out notes, and keeps the number of hosts and of systems bounded.
  void add_to_tally(const Figures& change);
  Figures only_rises() const;

  // A histogram keeps two significant digits of each sample, rounded up.
  void add_sample(std::string_view histogram, Duration sample);
  std::map<std::int64_t, std::int64_t> samples(std::string_view histogram) const;
  std::int64_t sample_count(std::string_view histogram) const;
  std::int64_t sample_sum(std::string_view histogram) const;
  // By nearest rank.
  std::optional<double> percentile(std::string_view histogram, int percent) const;

  bool operator==(const Figures&) const = default;

 private:
  Values values_;  // none is 0
};

// Nothing for a denominator of 0.
std::optional<double> ratio(double numerator, std::int64_t denominator);

}  // namespace provost::metrics
