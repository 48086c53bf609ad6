#include "insight/rollout/checking.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/http/message.h"
#include "base/text.h"
#include "harness/harness.h"
#include "harness/templates/templates.h"
#include "insight/rollout/behaviour.h"
#include "insight/rollout/boundary.h"
#include "insight/rollout/contents.h"
#include "insight/rollout/declarations.h"
#include "insight/rollout/measures.h"

namespace provost::rollout {
namespace {

// Enough for has_risen() to bear one outlier.
constexpr std::size_t takes_to_measure = 8;
constexpr std::size_t most_runs_measured = 3;

class Checking {
 public:
  Checking(const Studio& studio, const RolloutCheck& settings, const PriceList& prices)
      : studio_(studio),
        rollout_(studio.rollout),
        tenant_(studio.caller.tenant),
        settings_(settings),
        measuring_(studio, settings, prices),
        findings_(settings.accept),
        report_{.template_name = rollout_.template_name,
                .baseline = rollout_.baseline,
                .candidate = rollout_.candidate,
                .settings = settings} {}

  RolloutReport run() {
    const Sides<TemplateRecord> versions{record_of(rollout_.baseline),
                                         record_of(rollout_.candidate)};
    report_.manifest = differences_of(studio_.services, tenant_, versions);
    compare_declarations(studio_.services, tenant_, versions, findings_);
    const std::vector<PastOperation> history = read_history(studio_.services, tenant_, rollout_);
    replay(runs_to_replay(history));
    compare_reach(history, findings_);
    compare_live_runs();
    report_.measures.push_back(measuring_.compare_sizes(versions, findings_));
    conclude();
    return std::move(report_);
  }

 private:
  TemplateRecord record_of(const RolloutVersion& side) const {
    return studio_.harness.templates().show(studio_.caller, rollout_.title_of(side));
  }

  std::size_t compared() const {
    return std::ranges::count_if(report_.runs, &RolloutSample::compared);
  }

  // A Run that cannot be compared makes room for another, up to twice the sample.
  void replay(std::vector<RolloutSample> runs) {
    runs.resize(std::min<std::size_t>(runs.size(), std::size_t{2} * settings_.sample));
    const std::size_t planned = std::min<std::size_t>(runs.size(), settings_.sample);
    const Time end = now() + settings_.time_limit;
    for (RolloutSample& run : runs) {
      if (compared() == settings_.sample) {
        break;
      }
      if (now() > end) {
        findings_.leave_out("the time limit ended the replays after " +
                            count_of(report_.runs.size(), "Run"));
        break;
      }
      studio_.watcher.tell_progress(
          fmt::format("[{}/{}] {}", compared() + 1, planned, run.command));
      try {
        try_out(run);
      } catch (const http::ConnectionLost&) {
        throw;
      } catch (const Error& error) {
        run.reason = error.what();
      }
      run.compared = run.reason.empty();
      run.reason = abbreviate(printable(run.reason), 500);
      report_.runs.push_back(std::move(run));
    }
    measuring_.compare(replayed_, "in replays", findings_);
    report_.measures = measuring_.medians_of(replayed_, "replay");
  }

  Findings judge(const Trial& trial, RolloutSample& run) const {
    Findings found(settings_.accept);
    run.reason = compare_behaviour(studio_, trial, found);
    compare_reach(trial, found);
    return found;
  }

  void try_out(RolloutSample& run) {
    Trial trial{run.of};
    studio_.extend(trial);
    Findings found = judge(trial, run);
    const Sides<RunFigures> figures = measuring_.figures_of(trial);
    // A flaky command alone must not roll a candidate back, nor hold it up.
    if ((found.has_failure() || !found.doubts().empty()) && !findings_.has_failure()) {
      studio_.watcher.tell_progress("  it differs; replaying it again to be sure");
      studio_.extend(trial);
      found = judge(trial, run);
    }
    if (run.reason.empty()) {
      replayed_.baseline.add(figures.baseline);
      replayed_.candidate.add(figures.candidate);
      if (runs_measured_ < most_runs_measured && measuring_.is_suspect(figures)) {
        measure_closely(trial, run);
      }
    }
    findings_.merge(found);
    note_takes(trial, run);
  }

  void measure_closely(Trial& trial, const RolloutSample& run) {
    studio_.watcher.tell_progress("  it seems slower or dearer; taking more samples");
    while (trial.takes.baseline.size() < takes_to_measure) {
      studio_.extend(trial);
    }
    Findings found(settings_.accept);
    measuring_.compare(measuring_.figures_of(trial), "with " + in_backticks(run.command), found);
    findings_.merge(found);
    runs_measured_ = found.sorted().empty() ? runs_measured_ + 1 : most_runs_measured;
  }

  void note_takes(const Trial& trial, RolloutSample& run) {
    for (const Take& take : trial.takes.baseline) {
      run.baseline_run_ids.push_back(take.report.run_id);
    }
    for (const Take& take : trial.takes.candidate) {
      run.candidate_run_ids.push_back(take.report.run_id);
    }
    // Only a Run's manifest has the lockfiles of a workspace that is in the image.
    const Take& first = trial.takes.baseline.front();
    for (std::size_t step = 0; step < first.report.steps.size(); ++step) {
      const Operation* before = first.operation_of(step);
      const Operation* after = trial.takes.candidate.front().operation_of(step);
      if (before == nullptr || after == nullptr || !before->manifest || !after->manifest) {
        continue;
      }
      for (Difference& difference :
           differences("lockfiles.", before->manifest->lockfiles, after->manifest->lockfiles)) {
        if (std::ranges::count(report_.manifest, difference.name, &Difference::name) == 0) {
          report_.manifest.push_back(std::move(difference));
        }
      }
    }
  }

  void compare_live_runs() {
    const Sides<LiveRuns> live = read_live_runs(studio_.services, tenant_, rollout_);
    report_.live = tally(live);
    if (fails_more_often(report_.live, rollout_.max_failure_rise_percent)) {
      findings_.fail(RolloutAspect::behaviour, "live_failures",
                     describe_tallies(report_.live, rollout_));
    }
    const Sides<RunFigures> figures = measuring_.figures_of(live);
    measuring_.compare(figures, "in live Runs", findings_);
    std::ranges::move(measuring_.medians_of(figures, "live"), std::back_inserter(report_.measures));
  }

  // The first of each aspect.
  std::string names_of_failures() const {
    std::vector<std::string> named;
    std::set<RolloutAspect> aspects;
    std::size_t more = 0;
    for (const RolloutFinding& finding : report_.findings) {
      if (finding.severity != RolloutSeverity::failure) {
        continue;
      }
      if (aspects.insert(finding.aspect).second) {
        named.push_back(finding.name);
      } else {
        ++more;
      }
    }
    return join(named, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
  }

  void conclude() {
    const std::string candidate = rollout_.title_of(rollout_.candidate);
    const std::string baseline = rollout_.title_of(rollout_.baseline);
    report_.findings = findings_.sorted();
    for (RolloutFinding& finding : report_.findings) {
      finding.version = candidate;
      finding.digest = rollout_.candidate.digest;
      for (const Difference& difference : report_.manifest) {
        finding.manifest_fields.push_back(difference.name);
      }
    }
    report_.normalisation = rules_of_comparison();
    std::ranges::copy(findings_.left_out(), std::back_inserter(report_.normalisation));
    report_.checked_at = now();
    if (findings_.has_failure()) {
      report_.outcome = RolloutVerdict::failed;
      report_.summary =
          fmt::format("{} differs from {} in {}", candidate, baseline, names_of_failures());
    } else if (const std::set<std::string>& doubts = findings_.doubts(); !doubts.empty()) {
      report_.summary = fmt::format("{} is unsteady where {} is steady, in {}", candidate, baseline,
                                    fmt::join(doubts, ", "));
    } else if (compared() < settings_.min_runs) {
      report_.summary =
          fmt::format("{} could be compared on {} and {}, and a pass needs {}",
                      count_of(compared(), "Run"), baseline, candidate, settings_.min_runs);
    } else {
      report_.outcome = RolloutVerdict::passed;
      report_.summary = fmt::format("{} did as well as {} in {}", candidate, baseline,
                                    count_of(compared(), "replayed Run"));
    }
  }

  const Studio& studio_;
  const TemplateRollout& rollout_;
  const std::string& tenant_;
  const RolloutCheck& settings_;
  Measuring measuring_;
  Findings findings_;
  RolloutReport report_;
  Sides<RunFigures> replayed_;  // the same number of takes of each Run
  std::size_t runs_measured_ = 0;
};

}  // namespace

RolloutReport check_candidate(const Studio& studio, const RolloutCheck& settings,
                              const PriceList& prices) {
  return Checking(studio, settings, prices).run();
}

}  // namespace provost::rollout
