#include "insight/evaluation/findings/page.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "insight/evaluation/findings/figures.h"
#include "insight/evaluation/findings/plots.h"

namespace provost::evaluation {
namespace {

constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Provost evaluation</title>
<style>
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2230; --dim: #5b6577;
  --rule: #dfe3ea; --first: #4a80d9; --second: #e8923a; --good: #17743f; --bad: #c5302d; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11141a; --card: #1a1f28; --ink: #e5e9f0; --dim: #9aa5b8; --rule: #323a48;
    --first: #5b8fe0; --second: #cf8232; --good: #5fcf8c; --bad: #ff8179; }
}
body { margin: 0 auto; padding: 2rem 1rem 4rem; max-width: 68rem; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.8rem; }
h2 { margin: 2.4rem 0 0; font-size: 1.3rem; }
h3 { margin: 0; font-size: 1.1rem; }
p, ul { margin: .4rem 0; }
a { color: inherit; font-weight: 600; white-space: nowrap; }
section { margin: 1rem 0; padding: 1.1rem 1.3rem; background: var(--card);
  border: 1px solid var(--rule); border-radius: 10px; }
.dim, figcaption, th, .key { color: var(--dim); }
.status { padding: .05rem .55rem; border: 1px solid; border-radius: 1rem; font-size: .78rem;
  font-weight: 600; white-space: nowrap; vertical-align: .1em; }
h3 .status { margin-left: .5rem; }
.passed { color: var(--good); } .failed { color: var(--bad); }
.measured { color: var(--first); } .skipped { color: var(--dim); border-style: dashed; }
.wide { overflow-x: auto; }
table { margin: .6rem 0; width: 100%; border-collapse: collapse; font-size: .9rem;
  font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .6rem; border-top: 1px solid var(--rule); text-align: right;
  vertical-align: top; white-space: nowrap; }
th { border: 0; font-weight: 500; }
th:first-child, td:first-child, .summary :is(th, td) { text-align: left; }
td:first-child, .summary td:last-child { white-space: normal; min-width: 7rem; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr)); gap: 1.4rem;
  margin: .6rem 0; }
figure { margin: 0; } figcaption { margin-bottom: .3rem; font-size: .85rem; }
.key { margin-top: .9rem; font-size: .85rem; }
.key i { display: inline-block; margin: 0 .35rem 0 1rem; width: .75rem; height: .75rem; }
.key i:first-child { margin-left: 0; }
.first { fill: var(--first); background: var(--first); }
.second { fill: var(--second); background: var(--second); }
.broken { fill: var(--bad); background: var(--bad); border-radius: 50%; }
.range { fill: var(--good); background: var(--good); opacity: .16; shape-rendering: crispEdges; }
svg { display: block; width: 100%; }
text { fill: var(--dim); font-size: 11px; } text.strong { fill: var(--ink); }
.middle { text-anchor: middle; } .end { text-anchor: end; }
.grid { stroke: var(--rule); } .interval { stroke: var(--ink); opacity: .6; }
.trend { stroke: var(--first); stroke-width: 2; }
.level { stroke: var(--second); stroke-width: 1.5; stroke-dasharray: 5 4; }
</style></head><body>
<h1>Provost evaluation</h1>
)";

struct Chapter {
  std::string_view title;
  std::string_view lead;
};

// By ExperimentKind.
constexpr std::array<Chapter, 4> chapters{{
    {"Comparison", "One task set under two configurations. A is the baseline."},
    {"Ablations",
     "The same task and configuration, with and without one protection. An ablation passes if its "
     "harm appears without the protection, and only there."},
    {"Counterfactuals", "The same task, before and after the world has changed under it."},
    {"Sweeps",
     "One setting varies. A value is sensible if every sample succeeds, in at most 1.5 times the "
     "best median time, and at most twice the best cost of those."},
}};

std::string element(std::string_view tag, std::string_view text, std::string_view style = {}) {
  return style.empty() ? fmt::format("<{0}>{1}</{0}>", tag, as_markup(text))
                       : fmt::format(R"(<{0} class="{2}">{1}</{0}>)", tag, as_markup(text), style);
}

std::string badge(Standing status) {
  return element("span", name_of(status), "status " + std::string(name_of(status)));
}

std::string table_markup(const std::vector<Cells>& rows) {
  std::string markup;
  for (const Cells& row : rows) {
    markup += "<tr>";
    for (const std::string& cell : row) {
      markup += element(&row == &rows.front() ? "th" : "td", cell);
    }
    markup += "</tr>\n";
  }
  return rows.empty() ? "" : R"(<div class="wide"><table>)" + markup + "</table></div>\n";
}

std::string key_markup(const Experiment& experiment) {
  const std::string baseline = as_markup(experiment.arms.front().name);
  if (experiment.kind == ExperimentKind::sweep) {
    return fmt::format(R"(<p class="key"><i class="range"></i>sensible<i class="broken"></i>)"
                       R"(unreliable<i class="second"></i>the baseline, {}</p>)",
                       baseline);
  }
  return fmt::format(R"(<p class="key"><i class="first"></i>{}<i class="second"></i>{}</p>)",
                     baseline, as_markup(experiment.arms.back().name));
}

std::string differences_markup(const std::vector<Contrast>& differences) {
  std::vector<std::string> parts;
  for (const Contrast& contrast : differences) {
    parts.push_back(element(contrast.is_significant ? "b" : "span", contrast_text(contrast)));
  }
  return parts.empty() ? "" : "<p>Against the baseline: " + join(parts, "; ") + ".</p>\n";
}

std::string remarks_markup(const Experiment& experiment) {
  std::string items;
  for (const std::string& one : experiment.breaks) {
    items += element("li", one);
  }
  for (const Arm& arm : experiment.arms) {
    for (const auto& [remark, count] : arm.remarks) {
      if (arm.fitness != Fitness::unreliable || arm.remarks.size() > 1) {
        items += element(
            "li", fmt::format("{}, {} of {}: {}", arm.name, count, arm.success.samples, remark));
      }
    }
  }
  return items.empty() ? "" : R"(<ul class="dim">)" + items + "</ul>\n";
}

std::string section_markup(const Experiment& experiment, const std::string& currency) {
  std::string markup = fmt::format(R"(<section id="{0}"><h3>{0}{1}</h3>)",
                                   as_markup(experiment.name), badge(experiment.status));
  markup += element("p", experiment.finding) + element("p", experiment.method, "dim");
  if (!experiment.arms.empty()) {
    markup += key_markup(experiment);
    markup += R"(<div class="plots">)" + plots_of(experiment, currency) + "</div>\n";
    markup += table_markup(arm_table(experiment, currency));
    markup += differences_markup(experiment.differences);
    markup += experiment.tasks.empty() ? "" : table_markup(task_table(experiment));
    markup += table_markup(metric_table(experiment));
    markup += remarks_markup(experiment);
  }
  return markup + "</section>\n";
}

std::string summary_markup(const std::vector<Experiment>& experiments) {
  std::string markup =
      R"(<section class="wide"><table class="summary">)"
      "<tr><th>Experiment</th><th>Status</th><th>Samples</th><th>Finding</th></tr>";
  for (const Experiment& experiment : experiments) {
    std::uint64_t samples = 0;
    for (const Arm& arm : experiment.arms) {
      samples += arm.success.samples;
    }
    markup += fmt::format(R"(<tr><td><a href="#{0}">{0}</a></td><td>{1}</td><td>{2}</td>{3}</tr>)",
                          as_markup(experiment.name), badge(experiment.status), samples,
                          element("td", experiment.finding));
  }
  return markup + "</table></section>\n";
}

}  // namespace

std::string as_markup(std::string_view text) {
  std::string markup;
  for (const char letter : printable(text)) {
    if (std::string_view("<>&\"'").find(letter) == std::string_view::npos) {
      markup += letter;
    } else {
      markup += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return markup;
}

std::string page_of(const Findings& findings) {
  const auto took =
      std::chrono::ceil<std::chrono::seconds>(findings.ended_at - findings.started_at);
  std::string page(page_head);
  page += element("p",
                  fmt::format("Version {}, on {} UTC, in {}. Whiskers and brackets are 95% "
                              "confidence intervals. A difference is bold if its interval excludes "
                              "zero. A skipped experiment has shown nothing.",
                              findings.version,
                              format_time(findings.started_at).substr(0, 16).replace(10, 1, " at "),
                              format_duration(took)),
                  "dim");
  if (findings.experiments.size() > 1) {
    page += summary_markup(findings.experiments);
  }
  const Experiment* previous = nullptr;
  for (const Experiment& experiment : findings.experiments) {
    if (previous == nullptr || previous->kind != experiment.kind) {
      const Chapter& chapter = chapters.at(static_cast<std::size_t>(experiment.kind));
      page += element("h2", chapter.title) + element("p", chapter.lead, "dim");
    }
    page += section_markup(experiment, findings.currency);
    previous = &experiment;
  }
  return page + "</body></html>\n";
}

}  // namespace provost::evaluation
