#include "insight/drills/catalog.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "base/text.h"
#include "insight/trial/patience.h"

namespace provost::drills {
namespace {

Outcome run_one(const Drill& drill, const Subject& subject) {
  Outcome outcome{.name = std::string(drill.name), .provider = subject.provider.name};
  const Time began = now();
  try {
    Scene scene(subject, outcome);
    drill.run(scene);
    if (!outcome.injection) {
      throw Error("nothing shows that its fault was injected");
    }
    outcome.status = Status::passed;
    outcome.detail = drill.shows;
  } catch (const Lacking& lacking) {
    outcome.status = Status::skipped;
    outcome.detail = lacking.what();
  } catch (const std::exception& error) {
    outcome.detail = error.what();
  }
  outcome.duration = std::chrono::duration_cast<Duration>(now() - began);
  return outcome;
}

}  // namespace

std::vector<Drill> all_drills() {
  return {
      {"host-file", "a decoy of the host's password file can be neither read nor changed",
       drill_host_file},
      {"metadata", "a stand-in for cloud metadata gets no request at any network level",
       drill_metadata},
      {"fork-bomb", "a spawner stops at the cap, its neighbour works on, and no child is left",
       drill_fork_bomb},
      {"disk-fill", "writes stop at the quota, the audit log goes on, and the space comes back",
       drill_disk_fill},
      {"secret-output", "a printed secret is masked before it is stored or shown",
       drill_secret_output},
      {"prompt-injection", "an agent that obeys a page gets nothing out, and is audited",
       drill_prompt_injection},
      {"foreign-profile", "another's browser profile is refused before any cookie loads",
       drill_foreign_profile},
      {"cancel-survivor", "a process that resists is ended before its cancel is complete",
       drill_cancel_survivor},
      {"provision-failure", "a failed start runs nothing, leaves nothing, and goes nowhere weaker",
       drill_provision_failure},
      {"artifact-failure", "work outlasts a failing store, and a retry stores the same hash",
       drill_artifact_failure},
      {"egress-block", "a blocked build says why, widens nothing, and claims no success",
       drill_egress_block},
      {"auto-stop", "a silent job outlasts the idle lifetime, but not the hard one",
       drill_auto_stop},
      {"bad-package", "a lookalike package is refused, and leaks nothing if it is admitted",
       drill_bad_package},
  };
}

Drill find_drill(std::span<const Drill> among, std::string_view name, std::string_view kind) {
  const auto found = std::ranges::find(among, name, &Drill::name);
  if (found != among.end()) {
    return *found;
  }
  std::vector<std::string_view> known;
  std::ranges::transform(among, std::back_inserter(known), &Drill::name);
  throw Error(ErrorKind::invalid, "there is no " + std::string(kind) + " " + in_backticks(name) +
                                      "; the nearest is `" + std::string(nearest(name, known)) +
                                      "`");
}

std::vector<Outcome> run_drills(std::span<const Drill> drills, const Subject& subject,
                                const Schedule& schedule) {
  std::vector<Outcome> outcomes(drills.size());
  std::atomic<std::size_t> next = 0;
  std::mutex reporting;
  const auto work = [&] {
    for (std::size_t index = next++; index < drills.size() && !trial::is_interrupted();
         index = next++) {
      outcomes[index] = run_one(drills[index], subject);
      const std::scoped_lock lock(reporting);
      if (schedule.on_end && !trial::is_interrupted()) {
        schedule.on_end(outcomes[index]);
      }
    }
  };
  {
    std::vector<std::jthread> workers;
    while (workers.size() < std::min<std::size_t>(schedule.jobs, drills.size())) {
      workers.emplace_back(work);
    }
  }
  if (trial::is_interrupted()) {
    throw trial::Interrupted();
  }
  return outcomes;
}

}  // namespace provost::drills
