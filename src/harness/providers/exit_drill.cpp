#include "harness/providers/exit_drill.h"

#include <thread>

#include <fmt/format.h>

#include "base/http/message.h"
#include "base/text.h"
#include "contract/fleet.h"
#include "harness/harness.h"
#include "harness/living/environments.h"
#include "harness/providers/placing.h"
#include "harness/reruns/reruns.h"
#include "harness/services.h"

namespace provost {
namespace {

constexpr Duration longest_wait_for_runs = std::chrono::seconds(30);

std::vector<std::string> without(std::vector<std::string> names,
                                 const std::vector<std::string>& others) {
  std::erase_if(names,
                [&](const std::string& name) { return std::ranges::count(others, name) > 0; });
  return names;
}

class Leaving {
 public:
  explicit Leaving(const ExitDrill& drill) : drill_(drill), fleet_(*drill.services.fleet) {}

  ExitInventory run() {
    take("drain", &Leaving::drain);
    take("export", &Leaving::export_all);
    take("replay", &Leaving::replay_all);
    take("delete", &Leaving::prove_deletion);
    take("revoke", &Leaving::revoke);
    inventory_.made_at = now();
    if (std::ranges::all_of(inventory_.steps, &ExitStep::is_done)) {
      inventory_.verdict = ExitVerdict::replaceable;
    }
    return inventory_;
  }

 private:
  // A step returns what it has done, and throws what it has not.
  void take(const char* name, std::string (Leaving::*step)()) {
    try {
      inventory_.steps.push_back({name, true, (this->*step)()});
    } catch (const http::ConnectionLost&) {
      throw;
    } catch (const Error& error) {
      inventory_.steps.push_back({name, false, error.what()});
    }
  }

  std::string drain() {
    drill_.providers.set_state(drill_.caller, drill_.provider, ProviderState::draining);
    before_ = fleet_.holdings_of(drill_.provider, false);
    return "nothing new starts there, and it has no warm machine";
  }

  std::vector<EnvironmentRecord> environments_there() const {
    std::vector<EnvironmentRecord> records = drill_.services.environments.not_destroyed();
    std::erase_if(records, [&](const EnvironmentRecord& record) {
      return record.provider != drill_.provider || record.is_gone();
    });
    return records;
  }

  void export_one(const EnvironmentRecord& record, ExportedEnvironment& entry) {
    const std::string& id = record.environment_id;
    if (record.state == EnvironmentState::quarantined) {
      drill_.services.provider.stop(id);
      fleet_.gather_files(id);
    } else if (record.purpose == Purpose::living) {
      const Identity owner{record.tenant, drill_.caller.user, Role::owner};
      Environments& environments = drill_.harness.environments();
      environments.stop(owner, id);
      entry.snapshot_id = environments.snapshot(owner, id, {}).snapshot_id;
    } else {
      throw Error("its operation " + record.operation_id +
                  " has not ended; wait for it, or cancel it");
    }
    if (const auto digests = fleet_.export_digests(id)) {
      std::tie(entry.held, entry.exported) = *digests;
    }
    if (const std::optional<std::string> loss = describe_loss(id, drill_.services)) {
      throw Error(*loss);
    }
  }

  std::string export_all() {
    const auto is_passing = [](const EnvironmentRecord& record) {
      return record.purpose != Purpose::living && record.state != EnvironmentState::quarantined;
    };
    for (const Time deadline = now() + longest_wait_for_runs;
         now() < deadline && std::ranges::any_of(environments_there(), is_passing);) {
      std::this_thread::sleep_for(Duration(100));
    }
    std::size_t failures = 0;
    for (const EnvironmentRecord& record : environments_there()) {
      ExportedEnvironment& entry = inventory_.exports.emplace_back(
          ExportedEnvironment{record.environment_id, record.tenant});
      try {
        export_one(record, entry);
      } catch (const Error& error) {
        entry.problem = error.what();
        ++failures;
      }
    }
    if (failures > 0) {
      throw Error(count_of(failures, "environment") + " could not be exported");
    }
    return count_of(inventory_.exports.size(), "environment") + " came back";
  }

  std::string replay_all() {
    std::size_t reproduced = 0;
    for (const std::string& id : drill_.request.replay) {
      ReplayReport report;
      try {
        report = drill_.reruns.replay(drill_.caller, {.of = id, .provider = drill_.request.to},
                                      drill_.watcher);
      } catch (const http::ConnectionLost&) {
        throw;
      } catch (const Error& error) {
        report.summary = error.what();
      }
      reproduced += report.outcome == ReplayOutcome::reproduced ? 1 : 0;
      inventory_.replays.push_back(
          {id, std::string(name_of(report.outcome)), report.run_id, report.summary});
    }
    if (drill_.request.replay.empty()) {
      throw Error("nothing was named to replay");
    }
    std::string detail = fmt::format("{} of {} came out the same on `{}`", reproduced,
                                     drill_.request.replay.size(), drill_.request.to);
    if (reproduced < drill_.request.replay.size()) {
      throw Error(detail);
    }
    return detail;
  }

  // What is not known to have been exported is reported, and not deleted.
  std::string prove_deletion() {
    const ProviderHoldings after = fleet_.holdings_of(drill_.provider, true);
    const std::vector<std::string> machines = without(before_.machines, after.machines);
    const std::string listed = "a fresh list from the provider";
    const std::string never_sent = "none is ever sent there";
    inventory_.deletions = {
        {"workspaces", listed, machines, after.machines},
        {"profiles", never_sent},
        {"snapshots", never_sent},
        {"logs",
         "those of a machine go with it; what the provider's own operator collects is not seen",
         machines, after.machines},
        {"caches", listed, without(before_.systems, after.systems), after.systems},
        {"derived_copies",
         after.copies ? listed : "the provider has no list of them",
         {},
         after.copies.value_or(std::vector<std::string>())}};
    std::vector<std::string> unclean;
    for (const DeletedClass& kind : inventory_.deletions) {
      if (!kind.left.empty()) {
        unclean.push_back(kind.name);
      }
    }
    if (!unclean.empty()) {
      throw Error("it still has " + join(unclean, ", "));
    }
    is_empty_ = true;
    return "it lists nothing of this daemon's";
  }

  std::string revoke() {
    if (!is_empty_) {
      throw Error("it stays within reach until nothing is left there");
    }
    drill_.providers.set_state(drill_.caller, drill_.provider, ProviderState::left);
    return "no link, placeholder or gateway session reaches it, and it is not contacted again; "
           "withdraw the daemon's "
           "credential there too";
  }

  const ExitDrill& drill_;
  Fleet& fleet_;
  ExitInventory inventory_{drill_.provider, drill_.request.to};
  ProviderHoldings before_;
  bool is_empty_ = false;
};

}  // namespace

ExitInventory run_exit_drill(const ExitDrill& drill) {
  return Leaving(drill).run();
}

}  // namespace provost
