// `plan`: capacity, warm pool and three-year cost for a workload.

#include <array>
#include <cmath>

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "cli/report_text.h"
#include "insight/planning/plan.h"

namespace provost::cli {
namespace {

constexpr int exit_does_not_keep_up = 1;
constexpr std::array plan_value_names{"N", "SHARE", "T", "SIZE"};

std::string format_plan_input(const planning::PlanInput& input) {
  if (input.unit == "ms") {
    return format_duration(Duration(std::llround(input.value)));
  }
  if (input.unit == "bytes") {
    return format_size(static_cast<std::uint64_t>(input.value));
  }
  return input.unit == "share" ? format_amount(100 * input.value) + "%"
                               : format_amount(input.value);
}

std::string format_ownership(const planning::CapacityPlan& plan) {
  std::vector<Row> rows{{"THREE YEARS, " + plan.currency}};
  for (const planning::OwnershipCost& cost : plan.three_year_cost) {
    rows[0].push_back(cost.set_up.name);
    std::size_t line = 0;
    const auto add = [&](std::string_view name, std::optional<double> amount) {
      if (++line == rows.size()) {
        rows.push_back({"  " + std::string(name)});
      }
      rows[line].push_back(format_amount(amount));
    };
    planning::OwnershipParts::describe(cost.parts, add);
    add("total", cost.total);
    add("per_verified_run", cost.per_verified_run);
  }
  return format_table(rows);
}

std::string format_plan(const planning::CapacityPlan& plan) {
  std::vector<Row> inputs{{"INPUT"}};
  for (const planning::PlanInput& input : plan.inputs) {
    if (input.value != 0 || input.source == planning::InputSource::given) {
      inputs.push_back({"  " + input.name, format_plan_input(input), text_of(input.source)});
    }
  }
  std::vector<Row> capacity{{"AT THE PEAK", "NEEDED", "", "AVAILABLE"}};
  for (const planning::PlannedQuantity& one : plan.capacity) {
    capacity.push_back({"  " + one.name, format_amount(one.value), one.unit,
                        one.available ? format_amount(one.available) : ""});
  }
  std::vector<Row> pool{{"WARM POOL", "HITS", "MEAN WAIT", "IDLE " + plan.currency + " AN HOUR"}};
  for (const planning::PoolOption& one : plan.warm_pool) {
    pool.push_back({fmt::format("  {}", one.size), fmt::format("{:.1f}%", 100 * one.hit_rate),
                    format_duration(Duration(std::llround(one.mean_wait_ms))),
                    format_amount(one.idle_cost_per_hour)});
  }
  return format_table(inputs) + "\n" + format_table(capacity) + "\n" + format_table(pool) + "\n" +
         format_ownership(plan);
}

void take_measurements(const Arguments& arguments, planning::Premises& premises) {
  http::Fields query{{"since", arguments.value("since").value_or("7d")}};
  for (const auto& [flag, key] : {std::pair{"tenant", "tenant"}, {"task-set", "task_set"}}) {
    if (const std::optional<std::string> value = arguments.value(flag)) {
      query.push_back({key, *value});
    }
  }
  const auto report =
      read_reply<MetricsReport>(Client().get(http::with_query("/v1/report", query)));
  premises.take_measured(report.rates);
  premises.prices = report.cost.prices;
  premises.currency = report.cost.currency;
}

int show_plan(const Arguments& arguments) {
  planning::Premises premises;
  if (!arguments.has("no-measure")) {
    take_measurements(arguments, premises);
  }
  for (const std::string& file : arguments.operands) {
    const Document document = yaml_document(read_file(file, mebibyte), file);
    premises.take_file(Node(document));
  }
  for (const planning::WorkloadInput& input : planning::workload_inputs()) {
    for_each_value(arguments, input.flag,
                   [&](const std::string& text) { premises.take(input, text); });
  }
  const planning::CapacityPlan plan = planning::make_plan(premises);
  if (arguments.wants_json()) {
    print_json(to_json(plan));
  } else {
    print(format_plan(plan));
  }
  for (const std::string& problem : plan.problems) {
    remark(problem);
  }
  return plan.problems.empty() ? 0 : exit_does_not_keep_up;
}

}  // namespace

std::vector<Subcommand> plan_subcommands() {
  std::vector<Flag> flags;
  for (const planning::WorkloadInput& input : planning::workload_inputs()) {
    flags.push_back(
        {input.flag, plan_value_names.at(static_cast<std::size_t>(input.kind)), input.help});
  }
  flags.insert(flags.end(),
               {{"since", "T", "Measure the work since then. Default: 7d."},
                {"tenant", "NAME", "Measure this tenant, or '*' for all. Default: your own."},
                {"task-set", "NAME", "Measure this task set. Default: all."},
                {"no-measure", "", "Ask no daemon for rates and prices. Default: ask."}});
  return {{"plan", "[FILE]",
           "Work out capacity, a warm pool and three-year cost. Exits 1 if the peak cannot be met.",
           "provost plan --parents 1000 --subagents 5 --browser-share 100%", std::move(flags),
           show_plan}};
}

}  // namespace provost::cli
