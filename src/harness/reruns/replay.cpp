#include "harness/reruns/replay.h"

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/http/problem.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/approval.h"
#include "harness/records.h"
#include "harness/reruns/comparison.h"
#include "harness/reruns/repetition.h"
#include "harness/reruns/replay_site.h"
#include "harness/services.h"

namespace provost {
namespace {

// The longest head start that a command in the background gets over what follows it.
constexpr Duration longest_head_start = std::chrono::seconds(10);

// Whether it came to an end by itself, so that the same can be expected of it again.
bool ended_by_itself(const Operation& operation) {
  if (operation.state != OperationState::completed || !operation.result) {
    return operation.state == OperationState::completed;
  }
  const Ending& ending = operation.result->ending;
  return ending.reason != EndReason::signaled ||
         (ending.signal != SIGINT && ending.signal != SIGTERM && ending.signal != SIGHUP);
}

// Plays the steps of one scene. Each starts after those that had ended before it started the first
// time, and beside those that were still running.
class Performance {
 public:
  Performance(Services& services, const Identity& caller, const Scene& scene, ReplaySite& site,
              const ReplayWatcher& watcher, Counted counted, ReplayReport& report)
      : services_(services),
        caller_(caller),
        scene_(scene),
        site_(site),
        watcher_(watcher),
        counted_(counted),
        report_(report) {}

  void play() {
    for (const PlannedStep& step : scene_.steps) {
      // Only a living environment runs commands side by side.
      settle_until(is_living() ? step.started_at : Time::max());
      keep_pace(step.started_at);
      start(step);
    }
    settle_until(Time::max());
  }

  bool was_cancelled() const { return is_cancelled_; }

 private:
  struct Playing {
    const PlannedStep* step = nullptr;
    Operation original;
    std::shared_ptr<LiveOperation> live;
    Time started_at;
  };

  bool is_living() const { return scene_.environment.purpose == Purpose::living; }

  void give_up(ReplayedStep& step, const Operation& original, std::string reason) {
    step.outcome = StepOutcome::inconclusive;
    step.reason = std::move(reason);
    note_doubt(original);
  }

  void note_doubt(const Operation& original) {
    if (doubtful_.empty() && !only_looks(original.proposal.action)) {
      doubtful_ = original.operation_id;
    }
  }

  void start(const PlannedStep& planned) {
    ReplayedStep& step = report_.steps[planned.number];
    Operation original = services_.ledger.find(caller_.tenant, planned.operation_id).value();
    if (is_cancelled_) {
      give_up(step, original, "the replay was cancelled");
    } else if (original.result && original.result->streamed_input_hash) {
      give_up(step, original, "its standard input was streamed or typed, and is not kept");
    } else if (original.state == OperationState::unknown ||
               (!is_living() && !ended_by_itself(original))) {
      give_up(step, original,
              "the original has no end of its own to compare with: it is " +
                  std::string(name_of(original.state)) +
                  (original.result ? ", by " + describe_ending(original.result->ending) : ""));
    } else {
      watcher_.tell_progress("[" + std::to_string(planned.number + 1) + "/" +
                             std::to_string(report_.steps.size()) + "] " + step.command);
      submit(planned, std::move(original));
      tell_of_approval(planned);
    }
  }

  void submit(const PlannedStep& planned, Operation original) {
    ReplayedStep& step = report_.steps[planned.number];
    try {
      std::shared_ptr<LiveOperation> live = site_.start(original);
      step.replay_operation_id = live->operation_id();
      playing_.push_back({&planned, std::move(original), std::move(live), now()});
    } catch (const Error& error) {
      give_up(step, original, std::string("it could not be run again: ") + error.what());
    }
  }

  void tell_of_approval(const PlannedStep& planned) const {
    if (playing_.empty() || playing_.back().step != &planned) {
      return;
    }
    if (const auto approval_id = playing_.back().live->progress().approval_id) {
      watcher_.tell_progress(waiting_line(*approval_id));
    }
  }

  // A server needs the time to listen that it had the first time.
  static void give_head_start(const Playing& playing, Time moment) {
    const Time due =
        playing.started_at +
        std::min<Time::duration>(moment - playing.step->started_at, longest_head_start);
    while (now() < due && !playing.live->progress().finished) {
      std::this_thread::sleep_for(Duration(5));
    }
  }

  void keep_pace(Time moment) const {
    for (const Playing& playing : playing_) {
      give_head_start(playing, moment);
    }
  }

  void settle_until(Time moment) {
    std::ranges::sort(playing_, {}, [](const Playing& playing) { return playing.step->ended_at; });
    while (!playing_.empty() && playing_.front().step->ended_at <= moment) {
      const Playing playing = std::move(playing_.front());
      playing_.erase(playing_.begin());
      settle(playing);
    }
  }

  void settle(const Playing& playing) {
    ReplayedStep& step = report_.steps[playing.step->number];
    const bool is_comparable = ended_by_itself(playing.original);
    if (!is_comparable) {
      if (playing.step->ended_at != Time::max()) {
        give_head_start(playing, playing.step->ended_at);
      }
      playing.live->interrupts().cancel();
    }
    watcher_.await_end(*playing.live);
    const Operation replay = as_seen_by(caller_, *playing.live->wait());
    const Operation original = as_seen_by(caller_, playing.original);
    for (Difference& difference : drift_between(original, replay)) {
      if (std::ranges::count(report_.drift, difference.name, &Difference::name) == 0) {
        report_.drift.push_back(std::move(difference));
      }
    }
    if (!is_comparable && (replay.started_at || replay.state == OperationState::cancelled)) {
      step.outcome = StepOutcome::background;
      step.reason = "the original was ended from outside, or still runs";
      return;
    }
    is_cancelled_ = is_cancelled_ || replay.state == OperationState::cancelled;
    compare(original, replay, counted_, step);
    if (step.outcome == StepOutcome::differs && !doubtful_.empty()) {
      step.outcome = StepOutcome::inconclusive;
      step.reason = "it may differ only because " + doubtful_ + " could not be repeated as it was";
    }
    if (step.outcome == StepOutcome::inconclusive || !step.held_back.empty()) {
      note_doubt(original);
    }
  }

  Services& services_;
  const Identity& caller_;
  const Scene& scene_;
  ReplaySite& site_;
  const ReplayWatcher& watcher_;
  Counted counted_;
  ReplayReport& report_;
  std::vector<Playing> playing_;
  std::string doubtful_;  // the first operation that may have left other files than the first time
  bool is_cancelled_ = false;
};

// What the original had and a replay lacks, which no manifest shows.
std::vector<Difference> missing_from_replay(const Scene& scene, const Identity& caller) {
  const EnvironmentRecord& record = scene.environment;
  const EnvironmentSpec& spec = record.spec;
  std::vector<Difference> missing;
  if (scene.others > 0) {
    missing.push_back({"leftovers",
                       "of " + count_of(scene.others, "other operation") + " in " + record.title(),
                       "none"});
  }
  for (const VolumeSpec& volume : spec.volumes) {
    missing.push_back({"volume " + volume.name, "what it held then", "empty"});
  }
  if (!spec.home.empty()) {
    missing.push_back({"home " + spec.home, "what it held then", "empty"});
  }
  const auto look_at = [&](std::string name, const std::string& folder) {
    std::string changes =
        caller.role == Role::owner ? changes_since(folder, record.created_at) : "";
    if (!changes.empty()) {
      missing.push_back({std::move(name), printable(folder), std::move(changes)});
    }
  };
  if (spec.has_host_workspace() && spec.origin.base_digest.empty()) {
    look_at("workspace", spec.workspace);
  }
  for (const MountSpec& mount : spec.mounts) {
    look_at("mount " + printable(mount.target), mount.source);
  }
  return missing;
}

std::string names_in(const std::vector<Difference>& list) {
  constexpr std::size_t most_named = 6;
  std::vector<std::string> named;
  for (const Difference& difference : std::span(list).first(std::min(list.size(), most_named))) {
    named.push_back(abbreviate(printable(difference.name), 80));
  }
  return join(named, ", ") + (list.size() > most_named ? " and more" : "");
}

bool asks_for_approval(const Error& error) {
  const auto* problem = dynamic_cast<const http::Problem*>(&error);
  return problem != nullptr && !problem->member("approval_id").empty();
}

void conclude(ReplayReport& report, bool strict) {
  const auto first = [&](StepOutcome outcome) {
    const auto found = std::ranges::find(report.steps, outcome, &ReplayedStep::outcome);
    return found == report.steps.end() ? nullptr : &*found;
  };
  const std::string drift = "the environment differs in " + names_in(report.drift);
  if (const ReplayedStep* step = first(StepOutcome::differs)) {
    report.outcome = ReplayOutcome::differs;
    report.summary = in_backticks(step->command) + " differs in " + names_in(step->differences) +
                     "; " + (report.drift.empty() ? "the environment is the same" : drift);
  } else if (strict && !report.drift.empty()) {
    report.outcome = ReplayOutcome::differs;
    report.summary = drift;
  } else if (const ReplayedStep* doubtful = first(StepOutcome::inconclusive)) {
    report.summary = in_backticks(doubtful->command) + ": " + doubtful->reason;
  } else if (first(StepOutcome::reproduced) == nullptr) {
    report.summary = "no operation has a result to compare with";
  } else {
    report.outcome = ReplayOutcome::reproduced;
    const auto count = static_cast<std::size_t>(
        std::ranges::count(report.steps, StepOutcome::reproduced, &ReplayedStep::outcome));
    report.summary = count_of(count, "operation") + " had the same results" +
                     (report.drift.empty() ? "" : ", although " + drift);
  }
}

void note_gaps(const Scene& scene, const Identity& caller, ReplayReport& report) {
  for (Difference& missing : missing_from_replay(scene, caller)) {
    if (std::ranges::count(report.drift, missing) == 0) {
      report.drift.push_back(std::move(missing));
    }
  }
  if (scene.ends_unsaved) {
    report.warnings.push_back("the last changes of files in " + scene.environment.title() +
                              " were not compared, because no check or `provost verify` came "
                              "after them");
  }
}

}  // namespace

ReplayReport run_replay(Services& services, Harness& harness, const Identity& caller,
                        const ReplayRequest& request, const ReplayWatcher& watcher,
                        ReplayedPages pages) {
  ReplayPlan plan = plan_replay(services, caller, request.of, pages);
  if (!request.template_name.empty() || !request.image.empty()) {
    // A template that does not exist is the caller's mistake, and no finding of the replay.
    harness.preview(caller, Proposal{.action = ExecAction{.argv = {"true"}},
                                     .environment = {.template_name = request.template_name,
                                                     .image = request.image}});
  }
  ReplayReport report{
      .replay_of = request.of, .run_id = new_id("run"), .steps = std::move(plan.steps)};
  const Counted usual = plan.has_checks ? Counted::results : Counted::standard_output_too;
  bool has_begun = false;
  for (const Scene& scene : plan.scenes) {
    if (scene.steps.empty()) {
      continue;
    }
    note_gaps(scene, caller, report);
    std::optional<ReplaySite> site;
    try {
      site.emplace(services, harness, caller, request, scene, report.run_id);
    } catch (const Error& error) {
      // Nothing has run, so the caller can ask again once the approval is given.
      if (!has_begun && asks_for_approval(error)) {
        throw;
      }
      for (const PlannedStep& step : scene.steps) {
        report.steps[step.number].outcome = StepOutcome::inconclusive;
        report.steps[step.number].reason =
            std::string("its environment could not be made again: ") + error.what();
      }
      continue;
    }
    Performance performance(services, caller, scene, *site, watcher,
                            request.strict ? Counted::everything : usual, report);
    has_begun = true;
    performance.play();
    if (performance.was_cancelled()) {
      break;
    }
  }
  conclude(report, request.strict);
  return report;
}

}  // namespace provost
