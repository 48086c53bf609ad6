#include "cli/template_rollout_text.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/terminal.h"

namespace provost::cli {
namespace {

std::string state_in_words(RolloutState state) {
  return state == RolloutState::rolled_back ? "rolled back" : text_of(state);
}

std::string brief_digest(const std::string& value) {
  return value.starts_with("sha256:") ? value.substr(0, 19) : value;
}

std::string titled_section(const std::string& title, const std::string& lines) {
  std::string text = lines.empty() ? "" : "\n" + title + ":\n";
  for (const std::string& line : split(lines, '\n')) {
    text.append("  ").append(line).append("\n");
  }
  return text;
}

std::string format_tally(const RolloutTally& tally) {
  return fmt::format("{} of {} failed", tally.failed, tally.finished);
}

std::string format_median(const std::optional<double>& value, std::uint64_t samples,
                          const std::string& unit) {
  if (!value) {
    return "-";
  }
  if (unit == "bytes") {
    return format_size(static_cast<std::uint64_t>(*value));
  }
  return fmt::format("{} {} (n={})",
                     unit == "ms" ? fmt::format("{:.0f}", *value) : fmt::format("{:.6f}", *value),
                     unit, samples);
}

std::string format_rollout_measures(const RolloutReport& report) {
  std::vector<Row> rows{{"", "", "BASELINE", "CANDIDATE"}};
  for (const RolloutMeasure& measure : report.measures) {
    if (measure.baseline || measure.candidate) {
      rows.push_back({measure.name, measure.source,
                      format_median(measure.baseline, measure.baseline_samples, measure.unit),
                      format_median(measure.candidate, measure.candidate_samples, measure.unit)});
    }
  }
  if (report.live.baseline.finished + report.live.candidate.finished > 0) {
    rows.push_back(
        {"Runs", "live", format_tally(report.live.baseline), format_tally(report.live.candidate)});
  }
  return format_table(rows);
}

std::string format_rollout_findings(const RolloutReport& report, RolloutSeverity severity) {
  std::string text;
  for (const RolloutFinding& finding : report.findings) {
    if (finding.severity != severity) {
      continue;
    }
    text += fmt::format("{}  ({})\n  {}\n", printable(finding.name), name_of(finding.aspect),
                        printable(finding.message));
    if (!finding.operation_ids.empty() && severity == RolloutSeverity::failure) {
      text += "  see " + printable(join(finding.operation_ids, " and ")) + "\n";
    }
  }
  return text;
}

std::string next_step_after(const RolloutReport& report) {
  const std::string name = printable(report.template_name);
  if (report.rolled_back) {
    return fmt::format("Rolled back: new Runs of {0} get {0}:{1}.", name, report.baseline.version);
  }
  if (report.outcome == RolloutVerdict::passed) {
    return fmt::format("`provost template rollout promote {0}` gives every new Run {0}:{1}.", name,
                       report.candidate.version);
  }
  return report.outcome == RolloutVerdict::failed
             ? "Nothing was rolled back. --accept NAME lets an intended change pass."
             : "Check again once more Runs have used " + name + ", or lower --min-runs.";
}

}  // namespace

std::string format_rollout_effect(const TemplateRollout& rollout) {
  const std::string baseline = rollout.title_of(rollout.baseline);
  const std::string candidate = rollout.title_of(rollout.candidate);
  if (rollout.state == RolloutState::active) {
    return printable(fmt::format("{}% of new Runs get {}, and the others {}", rollout.share_percent,
                                 candidate, baseline)) +
           "\n";
  }
  return printable(fmt::format("{} is {}; new Runs get {}", candidate,
                               state_in_words(rollout.state),
                               rollout.state == RolloutState::promoted ? "it" : baseline)) +
         "\n";
}

std::string format_template_rollout(const TemplateRollout& rollout) {
  const auto describe_side = [&](const RolloutVersion& side) {
    return rollout.title_of(side) + " " + side.digest;
  };
  std::vector<Row> rows{
      {"state", state_in_words(rollout.state)},
      {"baseline", describe_side(rollout.baseline)},
      {"candidate", describe_side(rollout.candidate)},
      {"started", format_to_the_second(rollout.started_at) + " by " + rollout.started_by}};
  if (rollout.ended_at) {
    rows.push_back({"ended", format_to_the_second(*rollout.ended_at) + " by " +
                                 (rollout.ended_by.empty() ? "itself" : rollout.ended_by)});
    rows.push_back({"reason", rollout.reason.empty() ? "none was given" : rollout.reason});
  } else {
    rows.push_back({"share", fmt::format("{}% of new Runs", rollout.share_percent)});
    rows.push_back({"rolls back", rollout.auto_rollback
                                      ? fmt::format("by itself if live failures rise by over {}%",
                                                    rollout.max_failure_rise_percent)
                                      : "only by a check or by hand"});
  }
  if (rollout.live) {
    rows.push_back({"live Runs", "baseline " + format_tally(rollout.live->baseline) +
                                     ", candidate " + format_tally(rollout.live->candidate)});
  }
  if (!rollout.last_check) {
    rows.push_back({"last check", "none"});
    return format_table(rows);
  }
  const RolloutReport& report = *rollout.last_check;
  rows.push_back({"last check", format_to_the_second(report.checked_at) + " " +
                                    text_of(report.outcome) + ": " + report.summary});
  return format_table(rows) +
         titled_section("failures", format_rollout_findings(report, RolloutSeverity::failure));
}

std::string format_template_rollouts(const std::vector<TemplateRollout>& rollouts) {
  std::vector<Row> rows{
      {"TEMPLATE", "BASELINE", "CANDIDATE", "STATE", "SHARE", "CHECK", "STARTED"}};
  for (const TemplateRollout& rollout : rollouts) {
    rows.push_back({rollout.template_name, std::to_string(rollout.baseline.version),
                    std::to_string(rollout.candidate.version), state_in_words(rollout.state),
                    rollout.ended_at ? "-" : fmt::format("{}%", rollout.share_percent),
                    rollout.last_outcome ? text_of(*rollout.last_outcome) : "-",
                    format_to_the_second(rollout.started_at)});
  }
  return format_table(rows);
}

std::string format_rollout_report(const RolloutReport& report) {
  std::vector<Row> manifest;
  for (const Difference& difference : report.manifest) {
    manifest.push_back({difference.name,
                        brief_digest(difference.before) + " -> " + brief_digest(difference.after)});
  }
  std::string passed_over;
  for (const RolloutSample& run : report.runs) {
    passed_over += run.compared ? "" : printable(run.of + ": " + run.reason) + "\n";
  }
  return text_of(report.outcome) + ": " + printable(report.summary) + "\n" +
         titled_section("failures", format_rollout_findings(report, RolloutSeverity::failure)) +
         titled_section("accepted", format_rollout_findings(report, RolloutSeverity::accepted)) +
         titled_section("notes", format_rollout_findings(report, RolloutSeverity::note)) +
         titled_section(printable(fmt::format("what {}:{} changes", report.template_name,
                                              report.candidate.version)),
                        format_table(manifest)) +
         titled_section("medians", format_rollout_measures(report)) +
         titled_section("not compared", passed_over) +
         titled_section("normalisation", printable_lines(join(report.normalisation, "\n"))) + "\n" +
         next_step_after(report) + "\n";
}

}  // namespace provost::cli
