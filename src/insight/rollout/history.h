// What the ledger has of the two versions of a roll-out.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "contract/environment_record.h"
#include "contract/operation.h"
#include "contract/template_rollout.h"
#include "control/templates/rollout_book.h"

namespace provost {
struct Services;
}

namespace provost::rollout {

template <class Value>
struct Sides {
  Value baseline{};
  Value candidate{};
};

// What makes two commands of the history counterparts.
struct LiveJob {
  std::string subject;
  std::string command_hash;
  std::string workspace;

  bool operator==(const LiveJob&) const = default;
};

// An operation of a caller, as opposed to one of a replay or a build.
struct PastOperation {
  std::string operation_id;
  std::string of;       // its living environment, or else its Run
  std::string command;  // empty for a change of an environment
  bool is_on_candidate = false;
  std::set<std::string> reach;  // see boundary.h
  std::optional<LiveJob> job;   // only of an `exec`
};

// The latest finished ones on either version, newest first.
std::vector<PastOperation> read_history(Services& services, const std::string& tenant,
                                        const TemplateRollout& rollout);

// The latest Runs, those with different commands first.
std::vector<RolloutSample> runs_to_replay(const std::vector<PastOperation>& history);

// A Run that the roll-out has dealt and that has nothing under way. Of a living environment it is
// only the creation.
struct LiveRun {
  std::vector<Operation> operations;  // newest first
  bool has_failed = false;
};

using LiveRuns = std::vector<LiveRun>;

LiveRuns read_dealt(Services& services, const std::string& tenant, const std::string& name,
                    const std::string& digest);
RolloutTally tally_of(const LiveRuns& live);
Sides<LiveRuns> read_live_runs(Services& services, const std::string& tenant,
                               const TemplateRollout& rollout);
RolloutTallies tally(const Sides<LiveRuns>& live);
// As in "7 of 8 live Runs failed on app:2, and 0 of 40 on app:1".
std::string describe_tallies(const RolloutTallies& tallies, const TemplateRollout& rollout);

// Its checks passed, or with none its command did.
bool has_succeeded(const Operation& operation);

}  // namespace provost::rollout
