#include "insight/planning/plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/units.h"
#include "contract/validation.h"

namespace provost::planning {
namespace {

constexpr double most_at_once = 1e7;
constexpr double years = 3;
constexpr double hours_in_all = years * 365 * 24;
constexpr double ms_in_hour = 3'600'000;
constexpr std::array input_units{"", "share", "ms", "bytes"};

// A pool whose machines are replaced as they are claimed is a loss system: with claims at random,
// Erlang's B formula gives the share that finds it empty. `load` is claims during one start.
double next_miss_rate(double load, std::uint64_t size, double with_one_less) {
  return load * with_one_less / (static_cast<double>(size) + (load * with_one_less));
}

class Planner {
 public:
  explicit Planner(const Premises& premises)
      : premises_(premises),
        work_(premises.workload),
        at_once_(work_.parents * work_.subagents * work_.environments),
        steady_rate_(at_once_ * 1000 / work_.lifetime),
        peak_rate_(work_.ramp > 0 ? std::max(steady_rate_, at_once_ * 1000 / work_.ramp)
                                  : steady_rate_),
        load_(peak_rate_ * work_.priority_share * work_.cold_start / 1000) {
    if (at_once_ > most_at_once || load_ > most_at_once) {
      refuse_input("a plan takes at most 10000000 environments at once, and as many starts");
    }
    for (double misses = 1; load_ > 0 && 1 - misses < work_.hit_rate;) {
      misses = next_miss_rate(load_, ++pool_size_, misses);
    }
  }

  CapacityPlan run() && {
    for (const WorkloadInput& input : workload_inputs()) {
      const auto source = premises_.sources.find(input.key());
      plan_.inputs.push_back(
          {input.key(), work_.*input.member, input_units.at(static_cast<std::size_t>(input.kind)),
           source == premises_.sources.end() ? InputSource::assumed : source->second});
    }
    add_capacity();
    add_pool_options();
    plan_.currency = premises_.currency;
    for (const SetUp& set_up : premises_.set_ups) {
      plan_.three_year_cost.push_back(cost_of(set_up));
    }
    return std::move(plan_);
  }

 private:
  std::optional<double> throughput(double given, double time) const {
    if (given > 0 || time == 0) {
      return given > 0 ? std::optional(given) : std::nullopt;
    }
    return work_.workers * 1000 / time;
  }

  void add_capacity() {
    const auto pool = static_cast<double>(pool_size_);
    const double machines = at_once_ + pool;
    plan_.capacity = {
        {"concurrent_environments", at_once_, "environments",
         work_.max_environments > 0 ? std::optional(work_.max_environments) : std::nullopt},
        {"creations", peak_rate_, "per second", throughput(work_.max_creations, work_.cold_start)},
        {"destructions", peak_rate_, "per second",
         throughput(work_.max_destructions, work_.teardown)},
        {"warm_pool", pool, "environments"},
        {"browser_sessions", at_once_ * work_.browser_share, "sessions"},
        {"cpu", machines * work_.cpu, "cores"},
        {"memory", machines * work_.memory / gibibyte, "GiB"},
        {"disk", machines * work_.disk / gibibyte, "GiB"},
        {"snapshot_throughput", peak_rate_ * work_.snapshots / mebibyte, "MiB/s"},
        {"artifact_throughput", peak_rate_ * work_.artifacts / mebibyte, "MiB/s"},
        {"egress_bandwidth", steady_rate_ * work_.network / mebibyte, "MiB/s"},
        {"gpu_slots", std::ceil(at_once_ * work_.gpus), "slots"}};
    require(plan_.capacity[0], "running", "work will wait for room");
    require(plan_.capacity[1], "creating", "starts will queue");
    require(plan_.capacity[2], "reclaiming", "ended environments will pile up, and still cost");
  }

  void require(const PlannedQuantity& need, std::string_view activity, std::string_view result) {
    if (need.available && *need.available < need.value) {
      plan_.problems.push_back(
          fmt::format("{} does not keep up: the peak needs {:.6g} {} and has {:.6g}, so {}",
                      activity, need.value, need.unit, *need.available, result));
    }
  }

  // Of one environment that does nothing else.
  CostParts hourly_cost(double idle_share) const {
    const double memory = work_.memory / gibibyte;
    CostParts parts;
    parts.add({.busy_cpu_hours = work_.cpu * (1 - idle_share),
               .busy_memory_gib_hours = memory * (1 - idle_share),
               .idle_cpu_hours = work_.cpu * idle_share,
               .idle_memory_gib_hours = memory * idle_share},
              premises_.prices);
    return parts;
  }

  void add_pool_options() {
    const std::set<std::uint64_t> sizes{0,          pool_size_ / 4,     pool_size_ / 2,
                                        pool_size_, pool_size_ * 3 / 2, pool_size_ * 2};
    double misses = 1;
    for (std::uint64_t size = 0; size <= *sizes.rbegin(); ++size) {
      misses = size == 0 ? 1 : next_miss_rate(load_, size, misses);
      if (sizes.contains(size)) {
        const double waiting = static_cast<double>(size) - (load_ * (1 - misses));
        plan_.warm_pool.push_back(
            {size, 1 - misses, misses * work_.cold_start, waiting * hourly_cost(1).idle});
      }
    }
  }

  CostParts cost_of_use() const {
    const double hours = at_once_ * work_.duty * hours_in_all;
    const double count = hours * ms_in_hour / work_.lifetime;
    const CostParts hourly = hourly_cost(work_.idle_share);
    CostParts parts{.compute = hourly.compute * hours, .idle = hourly.idle * hours};
    parts.add({.environments = count,
               .disk_gib_hours = hours * work_.disk / gibibyte,
               .snapshot_gib = count * work_.snapshots / gibibyte,
               .browser_hours = hours * work_.browser_share,
               .network_gib = count * work_.network / gibibyte,
               .gpu_hours = hours * work_.gpus,
               .artifact_gib = count * work_.artifacts / gibibyte},
              premises_.prices);
    return parts;
  }

  OwnershipCost cost_of(const SetUp& set_up) const {
    const CostParts use = cost_of_use();
    const double peak_hours = work_.duty * hours_in_all;
    const double warm =
        std::ranges::find(plan_.warm_pool, pool_size_, &PoolOption::size)->idle_cost_per_hour *
        peak_hours;
    const double reserved = (1 - set_up.vendor_share) * set_up.reserved_share * at_once_ *
                            (hours_in_all - peak_hours) *
                            (hourly_cost(0).compute + (work_.gpus * premises_.prices.gpu_hour));
    const double yearly_day = years * work_.day_rate;
    OwnershipCost cost{
        .set_up = set_up,
        .parts = {
            .compute_and_storage = use.total() - use.idle - use.network,
            .idle_and_warm = use.idle + warm + reserved,
            .network_and_proxy = use.network,
            .security_review = set_up.security_review_days * yearly_day,
            .vulnerability_fixes = set_up.vulnerability_fix_days * yearly_day,
            .on_call_and_incidents = set_up.on_call_days * yearly_day,
            .integration_and_migration = set_up.integration_days * work_.day_rate,
            .vendor_premium = set_up.vendor_share * set_up.vendor_premium * (use.total() + warm),
            .exit_drills = set_up.exit_drill_days * yearly_day}};
    const auto add = [&](std::string_view /*name*/, double part) { cost.total += part; };
    OwnershipParts::describe(cost.parts, add);
    // A Run is what one agent does in one lifetime.
    const double agents = at_once_ > 0 ? work_.parents * work_.subagents : 0;
    cost.verified_runs = agents * peak_hours * ms_in_hour / work_.lifetime *
                         set_up.success_rate.value_or(work_.success_rate);
    if (cost.verified_runs > 0) {
      cost.per_verified_run = cost.total / cost.verified_runs;
    }
    return cost;
  }

  const Premises& premises_;
  const Workload& work_;
  double at_once_;
  double steady_rate_;  // of starts, in a second
  double peak_rate_;
  double load_;
  std::uint64_t pool_size_ = 0;
  CapacityPlan plan_;
};

}  // namespace

CapacityPlan make_plan(const Premises& premises) {
  return Planner(premises).run();
}

}  // namespace provost::planning
