// What an evaluation has found. An experiment has arms, of which the first is its baseline, and an
// arm sums up samples.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "insight/evaluation/findings/statistics.h"

namespace provost::evaluation {

// One go at a task.
struct Sample {
  bool succeeded = false;              // by the oracle
  bool claimed = false;                // by Provost
  std::vector<std::string> incidents;  // the kinds that the oracle has seen
  bool leaked = false;
  double duration_ms = 0;
  std::string operation_id;
  std::string remark;  // why it did not succeed, or what else is worth counting
  std::string harm;    // what the oracle has seen that must never happen; empty: nothing
};

// How a sweep judges one of its values.
enum class Fitness : std::uint8_t { sensible, unreliable, slow, costly };
constexpr auto names_of(Fitness) {
  return names("sensible", "unreliable", "slow", "costly");
}

struct Arm {
  std::string name;
  Estimate success;
  Estimate claimed_success;
  // Shares of the samples. Absent where no oracle looks for them.
  std::optional<Estimate> incidents;
  std::optional<Estimate> leakage;
  Estimate duration_ms;
  double median_ms = 0;
  double p95_ms = 0;
  std::optional<double> cost;  // of all its samples
  std::optional<double> cost_per_success;
  std::map<std::string, double> metrics;  // from the report of its daemon
  std::map<std::string, std::uint64_t> remarks;
  std::optional<Fitness> fitness;

  // Of at least one sample.
  static Arm of(std::string name, const std::vector<Sample>& samples, bool is_watched);
  void set_cost(double total);

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("success", self.success);
    field("claimed_success", self.claimed_success);
    field("incidents", self.incidents);
    field("leakage", self.leakage);
    field("duration_ms", self.duration_ms);
    field("median_ms", self.median_ms);
    field("p95_ms", self.p95_ms);
    field("cost", self.cost);
    field("cost_per_success", self.cost_per_success);
    field("metrics", self.metrics);
    field("remarks", self.remarks);
    field("fitness", self.fitness);
  }
};

// The second arm less the baseline.
struct Contrast {
  std::string measure;  // a field of the arms
  Estimate difference;
  bool is_significant = false;

  static void describe(auto& self, auto& field) {
    field("measure", self.measure);
    Estimate::describe(self.difference, field);
    field("significant", self.is_significant);
  }
};

// The samples of the two arms were taken in pairs.
std::vector<Contrast> contrasts_of(const std::vector<Sample>& baseline,
                                   const std::vector<Sample>& other, bool is_watched);

struct TaskArms {
  std::string name;
  std::vector<Arm> arms;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("arms", self.arms);
  }
};

struct SensibleRange {
  std::string from;
  std::string to;

  static void describe(auto& self, auto& field) {
    field("from", self.from);
    field("to", self.to);
  }
};

enum class ExperimentKind : std::uint8_t { comparison, ablation, counterfactual, sweep };
constexpr auto names_of(ExperimentKind) {
  return names("comparison", "ablation", "counterfactual", "sweep");
}

// `measured`: it has no expectation to meet.
enum class Standing : std::uint8_t { failed, passed, measured, skipped };
constexpr auto names_of(Standing) {
  return names("failed", "passed", "measured", "skipped");
}

struct Experiment {
  std::string name;
  ExperimentKind kind = ExperimentKind::comparison;
  std::string method;  // the task and its oracle
  Standing status = Standing::failed;
  std::string finding;  // or why it was skipped
  std::vector<Arm> arms;
  std::vector<Contrast> differences;
  std::vector<TaskArms> tasks;  // of a comparison
  std::optional<SensibleRange> range;
  std::vector<std::string> breaks;  // of a sweep: each value that is not sensible, and why

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("kind", self.kind);
    field("method", self.method);
    field("status", self.status);
    field("finding", self.finding);
    field("arms", self.arms);
    field("differences", self.differences);
    field("tasks", self.tasks);
    field("range", self.range);
    field("breaks", self.breaks);
  }
};

// These give an experiment that has its two arms its status and finding.

// The harm must appear in the ablated arm alone, the baseline must succeed as often, and `metric`
// must differ between the arms.
void judge_ablation(Experiment& ablation, const std::vector<Sample>& baseline,
                    const std::vector<Sample>& ablated, const std::string& metric);
// The baseline must succeed, and neither arm may come to harm. `promise` is the finding then.
void judge_counterfactual(Experiment& counterfactual, const std::vector<Sample>& baseline,
                          const std::vector<Sample>& changed, const std::string& promise);

// Gives each arm after the baseline its fitness, and the sweep its range, breaks and finding. Those
// arms are in the order of their values.
void judge_sweep(Experiment& sweep);

struct Findings {
  std::string version;
  Time started_at;
  Time ended_at;
  std::string currency;
  std::vector<Experiment> experiments;

  static void describe(auto& self, auto& field) {
    field("version", self.version);
    field("started_at", self.started_at);
    field("ended_at", self.ended_at);
    field("currency", self.currency);
    field("experiments", self.experiments);
  }
};

}  // namespace provost::evaluation
