#include "insight/rollout/boundary.h"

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
    for (const Operation& operation : take.operations) {
      known.merge(tried_by(operation));
    }
  }
  for (const Take& take : trial.takes.candidate) {
    for (const Operation& operation : take.operations) {
      for (const std::string& name : tried_by(operation)) {
        if (!known.contains(name)) {
          findings.fail(RolloutAspect::boundary, name,
                        fmt::format("{} {}, and on the baseline it does not",
                                    in_backticks(shell_words(words_of(operation.proposal.action))),
                                    describe_reach(name)),
                        {operation.operation_id});
        }
      }
    }
  }
}

void compare_reach(const std::vector<PastOperation>& history, Findings& findings) {
  std::set<std::string> known;
  std::set<std::string> commands;
  for (const PastOperation& past : history) {
    if (!past.is_on_candidate) {
      known.insert(past.reach.begin(), past.reach.end());
      commands.insert(past.command);
    }
  }
  for (const PastOperation& past : history) {
    const bool is_comparable = !past.command.empty() && commands.contains(past.command);
    for (const std::string& name : past.reach) {
      if (known.contains(name)) {
        continue;
      }
      findings.add(
          {RolloutAspect::boundary,
           name,
           fmt::format("in a live Run, {} {}; {}",
                       past.command.empty() ? "an environment" : in_backticks(past.command),
                       describe_reach(name),
                       is_comparable ? "no Run of the baseline does"
                                     : "the baseline has no such Run to compare with"),
           is_comparable ? RolloutSeverity::failure : RolloutSeverity::note,
           {past.operation_id}});
    }
  }
}

}  // namespace provost::rollout
