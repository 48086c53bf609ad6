#include "insight/planning/workload.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/validation.h"

namespace provost::planning {
namespace {

constexpr double largest_number = 1e9;

double parse_plain(std::string_view text, double most) {
  const bool is_percent = most == 1 && text.ends_with('%');
  const auto number = parse_number<double>(text.substr(0, text.size() - (is_percent ? 1 : 0)));
  const double value = number.value_or(-1) / (is_percent ? 100 : 1);
  if (!std::isfinite(value) || value < 0 || value > most) {
    refuse_input(most == 1 ? "expected a share from 0 to 1, or from 0% to 100%"
                           : "expected a number from 0 to 1000000000");
  }
  return value;
}

double parse_input(InputKind kind, std::string_view text) {
  if (kind == InputKind::time) {
    return static_cast<double>(parse_duration(text).count());
  }
  if (kind == InputKind::size) {
    return static_cast<double>(parse_size(text));
  }
  return parse_plain(text, kind == InputKind::share ? 1 : largest_number);
}

void at_node(const Node& node, const auto& take) {
  const std::string text = node.value().is_string() ? node.text() : json::serialize(node.value());
  try {
    take(text);
  } catch (const Error& error) {
    node.refuse(error.what());
  }
}

void read_set_up(const Node& node, SetUp& set_up) {
  std::vector<std::string_view> keys;
  const auto read = [&](std::string_view key, auto& value) {
    keys.push_back(key);
    if (const std::optional<Node> given = node.find(key)) {
      const bool is_share = key.ends_with("_share") || key.ends_with("_rate");
      at_node(*given, [&](const std::string& text) {
        value = parse_plain(text, is_share ? 1 : largest_number);
      });
    }
  };
  SetUp::describe(set_up, read);
  node.allow_only(keys);
}

}  // namespace

std::string WorkloadInput::key() const {
  std::string text(flag);
  std::ranges::replace(text, '-', '_');
  return text;
}

std::span<const WorkloadInput> workload_inputs() {
  using enum InputKind;
  using Rates = MeasuredRates;
  // clang-format off
  static constexpr auto all = std::to_array<WorkloadInput>({
    {"parents", number, &Workload::parents, "Parent agents at the peak. Default: 10."},
    {"subagents", number, &Workload::subagents, "Agents that work for each parent. Default: 1."},
    {"environments", number, &Workload::environments, "Environments of each agent. Default: 1."},
    {"ramp", time, &Workload::ramp, "Within this all of them start, and within this they end. Default: evenly."},
    {"duty", share, &Workload::duty, "The share of all time that is peak. Default: 25%."},
    {"success-rate", share, &Workload::success_rate, "Of Runs. Default: measured, or 80%.", &Rates::success_rate},
    {"lifetime", time, &Workload::lifetime, "Of an environment. Default: measured, or 10m.", &Rates::lifetime_ms},
    {"cold-start", time, &Workload::cold_start, "To create one. Default: measured, or 1s.", &Rates::cold_start_ms},
    {"teardown", time, &Workload::teardown, "To destroy one. Default: measured, or 500ms.", &Rates::teardown_ms},
    {"cpu", number, &Workload::cpu, "Of each. Default: measured, or 1.", &Rates::cpu},
    {"memory", size, &Workload::memory, "Of each. Default: measured, or 1G.", &Rates::memory_mb, mebibyte},
    {"disk", size, &Workload::disk, "Of each. Default: measured, or 1G.", &Rates::disk_mb, mebibyte},
    {"idle-share", share, &Workload::idle_share, "Of its life. Default: measured, or 0.", &Rates::idle_share},
    {"browser-share", share, &Workload::browser_share, "Those with a browser. Default: measured, or 0.", &Rates::browser_share},
    {"gpus", number, &Workload::gpus, "Of each. Default: measured, or 0.", &Rates::gpus},
    {"snapshots", size, &Workload::snapshots, "That each writes. Default: measured, or 0.", &Rates::snapshot_bytes},
    {"artifacts", size, &Workload::artifacts, "That each leaves. Default: measured, or 1M.", &Rates::artifact_bytes},
    {"network", size, &Workload::network, "That each moves. Default: measured, or 10M.", &Rates::network_bytes},
    {"priority-share", share, &Workload::priority_share, "Starts that may claim a warm machine. Default: 50%."},
    {"hit-rate", share, &Workload::hit_rate, "Those of them that should find one. Default: 95%."},
    {"workers", number, &Workload::workers, "Creations, and destructions, that can go on at once. Default: 16."},
    {"max-creations", number, &Workload::max_creations, "That you can do in a second. Default: workers / cold start."},
    {"max-destructions", number, &Workload::max_destructions, "That you can do in a second. Default: workers / teardown."},
    {"max-environments", number, &Workload::max_environments, "That you can run at once. Default: no limit."},
    {"day-rate", number, &Workload::day_rate, "What a day of an engineer costs. Default: 800."},
  });
  // clang-format on
  return all;
}

Premises::Premises()
    : set_ups{{"self_built", 0, 0, 0.5, 40, 60, 90, 500, 0},
              {"open_source", 0, 0, 0.5, 15, 20, 50, 40, 2},
              {"managed", 1, 1, 0, 10, 3, 10, 20, 10},
              {"hybrid", 0.4, 1, 0.2, 22, 21, 50, 60, 6}} {}

void Premises::take_measured(const MeasuredRates& rates) {
  for (const WorkloadInput& input : workload_inputs()) {
    if (input.measured != nullptr && rates.*input.measured) {
      workload.*input.member = (rates.*input.measured).value_or(0) * input.scale;
      sources[input.key()] = InputSource::measured;
    }
  }
}

void Premises::take_file(const Node& root) {
  std::vector<std::string> keys{"set_ups"};
  for (const WorkloadInput& input : workload_inputs()) {
    keys.push_back(input.key());
    if (const std::optional<Node> given = root.find(input.key())) {
      at_node(*given, [&](const std::string& text) { take(input, text); });
    }
  }
  root.allow_only(std::vector<std::string_view>(keys.begin(), keys.end()));
  if (const std::optional<Node> section = root.find("set_ups")) {
    std::vector<std::string_view> known;
    for (SetUp& set_up : set_ups) {
      known.push_back(set_up.name);
      if (const std::optional<Node> own = section->find(set_up.name)) {
        read_set_up(*own, set_up);
      }
    }
    section->allow_only(known);
  }
}

void Premises::take(const WorkloadInput& input, std::string_view text) {
  const double value = parse_input(input.kind, text);
  if (value == 0 && (input.member == &Workload::lifetime || input.member == &Workload::workers)) {
    refuse_input("it must be more than 0");
  }
  if (value == 1 && input.member == &Workload::hit_rate) {
    refuse_input("no pool is large enough for every burst, so it must be below 100%");
  }
  workload.*input.member = value;
  sources[input.key()] = InputSource::given;
}

}  // namespace provost::planning
