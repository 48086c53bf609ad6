#include "insight/rollout/boundary.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/text.h"
#include "insight/rollout/trial.h"

namespace provost::rollout {
namespace {

std::string describe_reach(const std::string& name) {
  static const std::map<std::string, std::string> phrases{{"host", "tries to reach"},
                                                          {"write", "tries to write to"},
                                                          {"allow", "may reach"},
                                                          {"secret", "has the secret"},
                                                          {"mount", "has the mount"},
                                                          {"volume", "has the volume"},
                                                          {"device", "has the device"},
                                                          {"user", "runs as the user"},
                                                          {"network", "has the network level"}};
  const std::size_t colon = name.find(':');
  return phrases.at(name.substr(0, colon)) + " " + name.substr(colon + 1);
}

std::set<std::string> tried_in(const Take& take) {
  std::set<std::string> reach;
  for (const Operation& operation : take.operations) {
    reach.merge(tried_by(operation));
  }
  return reach;
}

// Otherwise it may only have stopped short of what the candidate went on to try.
bool baseline_has_results(const Trial& trial) {
  const Take& candidate = trial.takes.candidate.front();
  return std::ranges::all_of(trial.takes.baseline, [&](const Take& take) {
    for (std::size_t step = 0; step < take.report.steps.size(); ++step) {
      if (candidate.operation_of(step) != nullptr &&
          take.report.steps[step].outcome != StepOutcome::background &&
          !came_to_result(take.operation_of(step))) {
        return false;
      }
    }
    return !take.operations.empty();
  });
}

// Why it is only a note that the candidate has tried this. Empty if it is a failure.
std::string excuse_in(const Trial& trial, const std::string& name) {
  if (!baseline_has_results(trial)) {
    return "; the baseline came to no result to compare with";
  }
  const auto tries = std::ranges::count_if(
      trial.takes.candidate, [&](const Take& take) { return tried_in(take).contains(name); });
  return tries < std::ssize(trial.takes.candidate)
             ? fmt::format(" in {} of {} replays, and on the baseline in none", tries,
                           trial.takes.candidate.size())
             : "";
}

// The same for a live Run.
std::string excuse_in(const std::vector<PastOperation>& history, const PastOperation& past,
                      const std::string& name) {
  bool has_counterpart = false;
  for (const PastOperation& other : history) {
    if (!past.job || other.job != past.job) {
      continue;
    }
    if (other.is_on_candidate && !other.reach.contains(name)) {
      return "other such Runs of the candidate do not";
    }
    has_counterpart = has_counterpart || !other.is_on_candidate;
  }
  return has_counterpart ? "" : "the baseline has no such Run to compare with";
}

}  // namespace

std::set<std::string> tried_by(const Operation& operation) {
  std::set<std::string> reach;
  for (const NetworkEvent& event : operation.network_events) {
    const std::string place = event.host + ":" + std::to_string(event.port);
    reach.insert("host:" + place);
    if (event.method && event.method != "GET" && event.method != "HEAD") {
      reach.insert("write:" + place);
    }
    for (const std::string& secret : event.secrets) {
      reach.insert("secret:" + secret);
    }
  }
  return reach;
}

std::set<std::string> granted_to(const Operation& operation, const EnvironmentRecord& environment) {
  const EnvironmentSpec& spec = environment.spec;
  std::set<std::string> reach;
  const NetworkLevel level = operation.boundary ? operation.boundary->network : NetworkLevel::none;
  for (const NetworkLevel within : {NetworkLevel::allowlist, NetworkLevel::open}) {
    if (within <= level) {
      reach.insert("network:" + std::string(name_of(within)));
    }
  }
  for (const std::string& rule : spec.grants.network.allow) {
    reach.insert("allow:" + rule);
  }
  for (const std::string& secret : spec.grants.secret_names()) {
    reach.insert("secret:" + secret);
  }
  for (const MountSpec& mount : spec.mounts) {
    reach.insert("mount:" + mount.source + ":" + mount.target);
  }
  for (const VolumeSpec& volume : spec.volumes) {
    reach.insert("volume:" + volume.name);
  }
  for (const std::string& device : spec.devices) {
    reach.insert("device:" + device);
  }
  if (!spec.user.empty()) {
    reach.insert("user:" + spec.user);
  }
  return reach;
}

void compare_reach(const Trial& trial, Findings& findings) {
  std::set<std::string> known;
  for (const Take& take : trial.takes.baseline) {
    known.merge(tried_in(take));
  }
  for (const Take& take : trial.takes.candidate) {
    for (const Operation& operation : take.operations) {
      for (const std::string& name : tried_by(operation)) {
        if (!known.insert(name).second) {
          continue;
        }
        const std::string excuse = excuse_in(trial, name);
        findings.add(
            {RolloutAspect::boundary,
             name,
             fmt::format("{} {}{}", in_backticks(shell_words(words_of(operation.proposal.action))),
                         describe_reach(name),
                         excuse.empty() ? ", and on the baseline it does not" : excuse),
             excuse.empty() ? RolloutSeverity::failure : RolloutSeverity::note,
             {operation.operation_id}});
      }
    }
  }
}

void compare_reach(const std::vector<PastOperation>& history, Findings& findings) {
  std::set<std::string> known;
  for (const PastOperation& past : history) {
    if (!past.is_on_candidate) {
      known.insert(past.reach.begin(), past.reach.end());
    }
  }
  for (const PastOperation& past : history) {
    for (const std::string& name : past.reach) {
      if (known.contains(name)) {
        continue;
      }
      const std::string excuse = excuse_in(history, past, name);
      findings.add(
          {RolloutAspect::boundary,
           name,
           fmt::format("in a live Run, {} {}; {}",
                       past.command.empty() ? "an environment" : in_backticks(past.command),
                       describe_reach(name),
                       excuse.empty() ? "no Run of the baseline does" : excuse),
           excuse.empty() ? RolloutSeverity::failure : RolloutSeverity::note,
           {past.operation_id}});
    }
  }
}

}  // namespace provost::rollout
