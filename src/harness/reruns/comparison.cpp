#include "harness/reruns/comparison.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <set>
#include <variant>

#include "base/files.h"
#include "base/text.h"
#include "harness/observe.h"
#include "harness/reruns/hold_back.h"

namespace provost {
namespace {

using Facts = std::map<std::string, std::string>;

constexpr std::size_t most_of_a_kind = 20;

void add(std::vector<Difference>& list, const std::string& prefix, const Facts& before,
         const Facts& after) {
  std::vector<Difference> found = differences(prefix, before, after);
  if (found.size() > most_of_a_kind) {
    const std::size_t more = found.size() - most_of_a_kind;
    found.resize(most_of_a_kind);
    found.push_back({prefix + "…", "", count_of(more, "more difference")});
  }
  std::ranges::move(found, std::back_inserter(list));
}

Facts results_of(const Operation& operation) {
  return {{"exit", operation.result ? describe_ending(operation.result->ending) : "none"},
          {"verdict", std::string(name_of(operation.verdict))}};
}

Facts checks_of(const Operation& operation) {
  Facts facts;
  for (const CheckResult& check : operation.checks) {
    std::string name = in_backticks(check.name);
    while (facts.contains(name)) {
      name += " again";
    }
    std::string& fact = facts[name] = name_of(check.status);
    if (check.exit_code && check.status != CheckStatus::passed) {
      fact += ", exit " + std::to_string(*check.exit_code);
    }
    if (check.tests) {
      fact += ", " + std::to_string(check.tests->failed) + " of " +
              count_of(check.tests->total, "test") + " failed";
    }
  }
  return facts;
}

Facts changes_of(const Operation& operation) {
  Facts facts;
  for (const Change& change : operation.changes) {
    facts.emplace(change.path, name_of(change.change));
  }
  return facts;
}

bool was_in_place(const Operation& operation) {
  return operation.workspace && operation.workspace->base == BaseKind::in_place;
}

bool counts(ArtifactKind kind, Counted counted) {
  return kind == ArtifactKind::file || kind == ArtifactKind::patch ||
         counted == Counted::everything ||
         (kind == ArtifactKind::standard_output && counted == Counted::standard_output_too);
}

Facts artifacts_of(const Operation& operation, const std::function<bool(ArtifactKind)>& is_wanted) {
  Facts facts;
  for (const Artifact& artifact : operation.artifacts) {
    if (is_wanted(artifact.kind) && artifact.kind != ArtifactKind::originals) {
      // A workspace file may be called patch.diff too.
      facts.emplace((artifact.kind == ArtifactKind::file ? "artifact " : "") + artifact.path,
                    artifact.content_hash);
    }
  }
  return facts;
}

// What these print holds the times of files, which no replay repeats.
bool prints_times(const Action& action) {
  const auto* file = std::get_if<FileAction>(&action);
  return file != nullptr && (file->verb == FileVerb::list || file->verb == FileVerb::pack ||
                             file->verb == FileVerb::stat || file->details);
}

void add_differences(const Operation& original, const Operation& replay, Counted counted,
                     ReplayedStep& step) {
  add(step.differences, "", results_of(original), results_of(replay));
  add(step.differences, "check ", checks_of(original), checks_of(replay));
  const bool has_patch = !was_in_place(original);
  if (has_patch) {
    add(step.differences, "change ", changes_of(original), changes_of(replay));
  }
  for (const bool is_counted : {true, false}) {
    const auto is_wanted = [&](ArtifactKind kind) {
      return counts(kind, counted) == is_counted &&
             (has_patch || (kind != ArtifactKind::patch && kind != ArtifactKind::bundle));
    };
    add(is_counted ? step.differences : step.incidental, "", artifacts_of(original, is_wanted),
        artifacts_of(replay, is_wanted));
  }
}

std::vector<std::string> held_back_from(const Operation& original, const Operation& replay) {
  // A client that pins a certificate fails only now, when its requests must be read.
  const auto was_stopped = [](const NetworkEvent& event) {
    return !event.allowed || (event.intercepted && !event.method && !event.reason.empty());
  };
  std::set<std::string> seen;
  for (const NetworkEvent& event : original.network_events) {
    if (was_stopped(event)) {
      seen.insert(describe_event(event));
    }
  }
  std::vector<std::string> held_back;
  for (const NetworkEvent& event : replay.network_events) {
    if (was_stopped(event) && held_back.size() < most_of_a_kind &&
        seen.insert(describe_event(event)).second) {
      held_back.push_back(describe_event(event));
    }
  }
  return held_back;
}

// Why a difference would say nothing about the commands. Empty if it would.
std::string doubt_about(const Operation& original, const Operation& replay,
                        const ReplayedStep& step) {
  if (original.verdict == Verdict::inconclusive || original.reason) {
    return "the original's outcome could not be read in full";
  }
  if (!step.held_back.empty()) {
    return "it may differ only because requests were held back";
  }
  if (was_in_place(original)) {
    return "the original wrote to its folder, so the files that it started from are gone";
  }
  const bool was_cut_short = replay.result && replay.result->ending.reason == EndReason::timeout &&
                             replay.proposal.timeout != original.proposal.timeout;
  return was_cut_short ? "it was stopped after ten times as long as the original took" : "";
}

class ChangeSearch {
 public:
  explicit ChangeSearch(Time since) : since_(since) {}

  void search(int folder, const std::string& path, std::size_t depth) {
    const std::size_t found_before = found_.size();
    for (const FolderEntry& entry : list_folder(folder)) {
      if (found_.size() > most_named || ++seen_ > most_seen) {
        return;
      }
      const std::string below = path_below(path, entry.name);
      if (entry.type != DT_DIR) {
        note(folder, entry.name, below);
      } else if (entry.name == ".git") {
        // Merely looking at a repository rewrites its index.
        note(folder, ".git/logs/HEAD", below);
      } else if (const Descriptor inner = open_beneath(folder, entry.name, O_RDONLY | O_DIRECTORY);
                 inner && depth < deepest) {
        search(inner.get(), below, depth + 1);
      }
    }
    // A folder's own time is all that tells of a removal.
    if (found_.size() == found_before) {
      note(folder, ".", (path.empty() ? "." : path) + "/");
    }
  }

  std::string result() {
    const bool has_more = found_.size() > most_named;
    found_.resize(std::min(found_.size(), most_named));
    std::ranges::sort(found_);
    if (found_.empty()) {
      return seen_ > most_seen ? "too large to tell whether it has changed" : "";
    }
    return "changed at " + join(found_, ", ") + (has_more ? " and more" : "");
  }

 private:
  static constexpr std::size_t most_named = 10;
  static constexpr std::size_t most_seen = 2'000'000;
  static constexpr std::size_t deepest = 100;

  void note(int folder, const std::string& name, const std::string& shown) {
    const std::optional<struct stat> status = status_of(folder, name);
    if (status && Time(std::chrono::seconds(status->st_ctim.tv_sec) +
                       std::chrono::microseconds(status->st_ctim.tv_nsec / 1000)) > since_) {
      found_.push_back(abbreviate(printable(shown), 200));
    }
  }

  Time since_;
  std::size_t seen_ = 0;
  std::vector<std::string> found_;
};

}  // namespace

void compare(const Operation& original, const Operation& replay, Counted counted,
             ReplayedStep& step) {
  step.held_back = held_back_from(original, replay);
  if (replay.state != OperationState::completed || replay.reason ||
      (replay.verdict == Verdict::inconclusive && step.held_back.empty())) {
    step.outcome = StepOutcome::inconclusive;
    step.reason = "the replay came to no result: " + summarize(replay);
    return;
  }
  if (counted == Counted::standard_output_too && prints_times(original.proposal.action)) {
    counted = Counted::results;
  }
  add_differences(original, replay, counted, step);
  if (step.differences.empty() && replay.verdict != Verdict::inconclusive) {
    step.outcome = StepOutcome::reproduced;
    return;
  }
  step.reason = doubt_about(original, replay, step);
  step.outcome = step.reason.empty() ? StepOutcome::differs : StepOutcome::inconclusive;
}

std::vector<Difference> drift_between(const Operation& original, const Operation& replay) {
  if (!original.manifest || !replay.manifest) {
    return {};
  }
  Manifest before = *original.manifest;
  Manifest after = *replay.manifest;
  // What follows the `+` stands for the grants, which a replay narrows.
  for (std::string* version : {&before.network_policy_version, &after.network_policy_version}) {
    version->resize(std::min(version->find('+'), version->size()));
  }
  if (was_in_place(original)) {
    after.base_digest = before.base_digest;
  }
  return differences(before, after);
}

std::string changes_since(const std::string& folder, Time since) {
  const std::optional<struct stat> status = status_of(folder);
  if (!status) {
    return "gone";
  }
  if (!S_ISDIR(status->st_mode)) {
    return "";
  }
  ChangeSearch search(since);
  search.search(open_folder(folder).get(), "", 0);
  return search.result();
}

}  // namespace provost
