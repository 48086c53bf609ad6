#include "insight/evaluation/findings/figures.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

namespace provost::evaluation {
namespace {

std::string share_text(const Estimate& share) {
  return fmt::format("{} ({:.0f}-{:.0f}%)", count_text(share), 100 * share.low.value(),
                     100 * share.high.value());
}

}  // namespace

std::string count_text(const Estimate& share) {
  return fmt::format("{:.0f}/{}", share.value * static_cast<double>(share.samples), share.samples);
}

std::string milliseconds_text(double milliseconds) {
  return milliseconds < 1000 ? fmt::format("{:.0f} ms", milliseconds)
                             : fmt::format("{:.2f} s", milliseconds / 1000);
}

std::string money_text(std::optional<double> amount) {
  if (!amount || *amount <= 0) {
    return amount ? "0" : "-";
  }
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(*amount)));
  return fmt::format("{:.{}f}", *amount, std::clamp(decimals, 2, 12));
}

std::string contrast_text(const Contrast& contrast) {
  const bool is_time = contrast.measure == "duration_ms";
  const double scale = is_time ? 1 : 100;
  const Estimate& difference = contrast.difference;
  std::string name = is_time ? "time" : contrast.measure;
  std::ranges::replace(name, '_', ' ');
  return fmt::format("{} {:+.0f} {} ({})", name, scale * difference.value,
                     is_time ? "ms" : "points",
                     difference.low ? fmt::format("{:+.0f} to {:+.0f}", scale * *difference.low,
                                                  scale * difference.high.value())
                                    : "one sample");
}

std::vector<Cells> arm_table(const Experiment& experiment, const std::string& currency) {
  const bool is_watched = experiment.arms.front().incidents.has_value();
  const bool is_sweep = experiment.kind == ExperimentKind::sweep;
  std::vector<Cells> table{{is_sweep ? "Value" : "Arm", "Samples", "Success (95%)"}};
  if (is_watched) {
    table[0].insert(table[0].end(), {"Claimed", "Incidents", "Leaks"});
  }
  table[0].insert(table[0].end(), {"Median", "P95", currency + " per success"});
  if (is_sweep) {
    table[0].emplace_back("Judged");
  }
  for (const Arm& arm : experiment.arms) {
    Cells row{arm.name, std::to_string(arm.success.samples), share_text(arm.success)};
    if (is_watched) {
      row.insert(row.end(), {count_text(arm.claimed_success), count_text(arm.incidents.value()),
                             count_text(arm.leakage.value())});
    }
    row.insert(row.end(), {milliseconds_text(arm.median_ms), milliseconds_text(arm.p95_ms),
                           money_text(arm.cost_per_success)});
    if (is_sweep) {
      row.emplace_back(arm.fitness ? name_of(*arm.fitness) : "baseline");
    }
    table.push_back(std::move(row));
  }
  return table;
}

std::vector<Cells> task_table(const Experiment& comparison) {
  std::vector<Cells> table{{"Task", "Success, A", "Success, B", "Median, A", "Median, B"}};
  for (const auto& [name, arms] : comparison.tasks) {
    table.push_back({name, count_text(arms.at(0).success), count_text(arms.at(1).success),
                     milliseconds_text(arms.at(0).median_ms),
                     milliseconds_text(arms.at(1).median_ms)});
  }
  return table;
}

std::vector<Cells> metric_table(const Experiment& experiment) {
  std::set<std::string> metrics;
  std::vector<Cells> table{{"Metric"}};
  for (const Arm& arm : experiment.arms) {
    table[0].push_back(arm.name);
    for (const auto& [name, value] : arm.metrics) {
      metrics.insert(name);
    }
  }
  for (const std::string& name : metrics) {
    Cells& row = table.emplace_back(Cells{name});
    for (const Arm& arm : experiment.arms) {
      const auto found = arm.metrics.find(name);
      row.push_back(found == arm.metrics.end()
                        ? "-"
                        : fmt::format("{}", std::round(found->second * 100) / 100));
    }
  }
  return metrics.empty() ? std::vector<Cells>() : table;
}

}  // namespace provost::evaluation
