#include "insight/evaluation/findings/plots.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/format.h>

#include "insight/evaluation/findings/figures.h"
#include "insight/evaluation/findings/page.h"

namespace provost::evaluation {
namespace {

using Measure = std::function<std::optional<Estimate>(const Arm&)>;
using TickText = std::function<std::string(double)>;

std::string line(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style,
                     x1, y1, x2, y2);
}

std::string box(std::string_view style, double x, double y, double width, double height) {
  return fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
                     style, x, y, width, height);
}

std::string label(std::string_view style, double x, double y, std::string_view text) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", style, x, y,
                     as_markup(text));
}

std::string figure(std::string_view title, double width, double height, std::string_view shapes) {
  return fmt::format(R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 {1} {2}" role="img" )"
                     R"(aria-label="{0}">{3}</svg></figure>)",
                     as_markup(title), width, height, shapes);
}

// The next number that halves into a round one.
double round_top(double most) {
  if (most <= 0) {
    return 1;
  }
  const double unit = std::pow(10, std::floor(std::log10(most)));
  for (const double steps : {1, 2, 3, 4, 6, 8}) {
    if (most <= steps * unit) {
      return steps * unit;
    }
  }
  return 10 * unit;
}

std::string percent_text(double share) {
  return fmt::format("{:.0f}%", 100 * share);
}

struct BarGroup {
  std::string name;
  Measure measure;
};

// A bar for each arm in each group, with its interval, on a scale from 0 to `top`.
std::string bar_plot(std::string_view title, const std::vector<Arm>& arms,
                     const std::vector<BarGroup>& groups, double top, const TickText& tick_text,
                     const std::function<std::string(const Estimate&)>& value_text) {
  constexpr double width = 480;
  constexpr double left = 104;
  constexpr double right = 416;
  constexpr double row = 17;
  constexpr double gap = 11;
  const auto x = [&](double value) { return std::lerp(left, right, std::min(value / top, 1.0)); };
  const double group_height = row * static_cast<double>(arms.size());
  const double bottom = (group_height + gap) * static_cast<double>(groups.size());
  std::string shapes;
  for (const double tick : {0.0, top / 2, top}) {
    shapes += line("grid", x(tick), 0, x(tick), bottom);
    shapes += label("middle", x(tick), bottom + 14, tick_text(tick));
  }
  double y = gap / 2;
  for (const BarGroup& group : groups) {
    shapes += label("end strong", left - 10, y + (group_height / 2) + 4, group.name);
    for (const Arm& arm : arms) {
      const Estimate estimate = group.measure(arm).value();
      const double middle = y + (row / 2);
      shapes += box(&arm == &arms.front() ? "first" : "second", left, y + 2,
                    std::max(x(estimate.value) - left, 2.0), row - 4);
      if (estimate.low) {
        const double end = x(estimate.high.value());
        shapes += line("interval", x(*estimate.low), middle, end, middle);
        shapes += line("interval", end, middle - 3, end, middle + 3);
        shapes += line("interval", x(*estimate.low), middle - 3, x(*estimate.low), middle + 3);
      }
      shapes += label("strong", right + 10, middle + 4, value_text(estimate));
      y += row;
    }
    y += gap;
  }
  return figure(title, width, bottom + 20, shapes);
}

double highest(const std::vector<Arm>& arms, const Measure& measure) {
  double most = 0;
  for (const Arm& arm : arms) {
    most = std::max(most, measure(arm).value_or(Estimate()).value);
  }
  return most;
}

std::string two_arm_plots(const std::vector<Arm>& arms) {
  std::vector<BarGroup> shares{{"Success", &Arm::success}};
  if (arms.front().incidents) {
    shares.insert(shares.end(), {{"Claimed", &Arm::claimed_success},
                                 {"Incidents", &Arm::incidents},
                                 {"Leaks", &Arm::leakage}});
  }
  const auto slowest = [](const Arm& arm) { return Estimate{arm.p95_ms}; };
  const std::vector<BarGroup> times{
      {"Mean", &Arm::duration_ms},
      {"Median", [](const Arm& arm) { return Estimate{arm.median_ms}; }},
      {"P95", slowest}};
  const double most = std::max(highest(arms, slowest), highest(arms, &Arm::duration_ms));
  return bar_plot("Share of the samples", arms, shares, 1, percent_text, count_text) +
         bar_plot("Time for a sample", arms, times, round_top(most), milliseconds_text,
                  [](const Estimate& time) { return milliseconds_text(time.value); });
}

// The values lie evenly apart. The baseline is a dashed level, and sensible values are shaded.
std::string sweep_plot(std::string_view title, const std::vector<Arm>& arms, const Measure& measure,
                       double top, const TickText& tick_text) {
  constexpr double left = 46;
  constexpr double ceiling = 10;
  constexpr double floor = 140;
  const auto count = static_cast<double>(arms.size() - 1);
  const double step = std::max(300 / count, 50.0);
  const double width = left + (step * count);
  const auto y = [&](double value) {
    return std::lerp(floor, ceiling, std::min(value / top, 1.0));
  };
  std::string below;
  std::string above;
  double previous = -1;  // none
  double x = left + (step / 2);
  for (const Arm& arm : std::span(arms).subspan(1)) {
    if (arm.fitness == Fitness::sensible) {
      below += box("range", x - (step / 2), 0, step, floor);
    }
    below += label("middle strong", x, floor + 17, arm.name);
    below += label("middle", x, floor + 31, fmt::format("n={}", arm.success.samples));
    const std::optional<Estimate> point = measure(arm);
    if (point && point->low) {
      below += line("interval", x, y(*point->low), x, y(point->high.value()));
    }
    if (point && previous >= 0) {
      below += line("trend", x - step, y(previous), x, y(point->value));
    }
    if (point) {
      above +=
          fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="4"/>)",
                      arm.fitness == Fitness::unreliable ? "broken" : "first", x, y(point->value));
    }
    previous = point ? point->value : -1;
    x += step;
  }
  for (const double tick : {0.0, top / 2, top}) {
    below += line("grid", left, y(tick), width, y(tick));
    below += label("end", left - 6, y(tick) + 4, tick_text(tick));
  }
  if (const std::optional<Estimate> level = measure(arms.front())) {
    below += line("level", left, y(level->value), width, y(level->value));
  }
  return figure(title, width, floor + 36, below + above);
}

std::string sweep_plots(const std::vector<Arm>& arms, const std::string& currency) {
  const Measure time = [](const Arm& arm) {
    const auto seconds = [](std::optional<double> ms) { return ms ? *ms / 1000 : ms; };
    return Estimate{arm.duration_ms.value / 1000, seconds(arm.duration_ms.low),
                    seconds(arm.duration_ms.high)};
  };
  const Measure cost = [](const Arm& arm) {
    return arm.cost_per_success ? std::optional(Estimate{*arm.cost_per_success * 1e6})
                                : std::nullopt;
  };
  const TickText plain = [](double tick) { return fmt::format("{:g}", tick); };
  return sweep_plot("Reliability: success", arms, &Arm::success, 1, percent_text) +
         sweep_plot("Performance: mean seconds", arms, time, round_top(highest(arms, time)),
                    plain) +
         sweep_plot("Cost: " + currency + " per million successes", arms, cost,
                    round_top(highest(arms, cost)), plain);
}

}  // namespace

std::string plots_of(const Experiment& experiment, const std::string& currency) {
  return experiment.kind == ExperimentKind::sweep ? sweep_plots(experiment.arms, currency)
                                                  : two_arm_plots(experiment.arms);
}

}  // namespace provost::evaluation
