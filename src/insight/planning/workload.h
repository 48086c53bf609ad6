// What a plan is made for. Each figure is given, or else measured, or else assumed.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/document.h"
#include "contract/metrics_report.h"

namespace provost::planning {

// Times are in milliseconds and sizes in bytes. From `lifetime` to `network`, of one environment.
struct Workload {
  double parents = 10;
  double subagents = 1;
  double environments = 1;
  double ramp = 0;  // 0: starts are spread evenly
  double duty = 0.25;
  double success_rate = 0.8;

  double lifetime = 600'000;
  double cold_start = 1000;
  double teardown = 500;
  double cpu = 1;
  double memory = 1 << 30;
  double disk = 1 << 30;
  double idle_share = 0;
  double browser_share = 0;
  double gpus = 0;
  double snapshots = 0;
  double artifacts = 1 << 20;
  double network = 10 << 20;

  double priority_share = 0.5;
  double hit_rate = 0.95;

  double workers = 16;
  // 0: as many as the workers manage; no limit.
  double max_creations = 0;
  double max_destructions = 0;
  double max_environments = 0;

  double day_rate = 800;
};

enum class InputKind : std::uint8_t { number, share, time, size };

struct WorkloadInput {
  std::string_view flag;  // with `_` for `-`, its key in a file
  InputKind kind = InputKind::number;
  double Workload::* member = nullptr;
  std::string_view help;
  std::optional<double> MeasuredRates::* measured = nullptr;
  double scale = 1;  // of what is measured

  std::string key() const;
};
std::span<const WorkloadInput> workload_inputs();

// A way to come by sandboxes. The days are an engineer's, each year, but for integration, once.
struct SetUp {
  std::string name;
  double vendor_share = 0;    // of the work that runs at a vendor
  double vendor_premium = 0;  // what it charges beyond the price list, as a share of that
  double reserved_share = 0;  // of the own peak capacity that is paid for outside the peak too
  double security_review_days = 0;
  double vulnerability_fix_days = 0;
  double on_call_days = 0;
  double integration_days = 0;
  double exit_drill_days = 0;
  std::optional<double> success_rate;  // absent: the workload's

  static void describe(auto& self, auto& field) {
    field("vendor_share", self.vendor_share);
    field("vendor_premium", self.vendor_premium);
    field("reserved_share", self.reserved_share);
    field("security_review_days", self.security_review_days);
    field("vulnerability_fix_days", self.vulnerability_fix_days);
    field("on_call_days", self.on_call_days);
    field("integration_days", self.integration_days);
    field("exit_drill_days", self.exit_drill_days);
    field("success_rate", self.success_rate);
  }
};

enum class InputSource : std::uint8_t { assumed, measured, given };
constexpr auto names_of(InputSource) {
  return names("assumed", "measured", "given");
}

// A later call overrides an earlier one. They throw `invalid`.
struct Premises {
  Premises();

  void take_measured(const MeasuredRates& rates);
  void take_file(const Node& root);
  void take(const WorkloadInput& input, std::string_view text);

  Workload workload;
  std::map<std::string, InputSource> sources;  // by key; absent: assumed
  std::vector<SetUp> set_ups;
  UnitPrices prices;
  std::string currency = PriceList().currency;
};

}  // namespace provost::planning
