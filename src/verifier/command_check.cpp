// The check that runs a command where the action never was: on the base plus the patch.

#include "base/error.h"
#include "verifier/error_lines.h"
#include "verifier/judgement.h"
#include "verifier/wording.h"

namespace provost {
namespace {

class Trial {
 public:
  Trial(const CommandCheck& check, const Case& action, CheckSite& site, Judgement& judgement)
      : check_(check), action_(action), site_(site), judgement_(judgement) {}

  // False if that has concluded the check.
  bool set_up(const std::string& patch_hash) {
    patch_hash_ = patch_hash;
    // The files are put before the set-up, which may need them, and again after it, because a
    // set-up runs the patched project's own scripts, which could replace them.
    put_files();
    for (std::size_t index = 0; index < check_.setup.size(); ++index) {
      const ExecutionResult setup = run(check_.setup[index], "setup-" + std::to_string(index + 1));
      if (!setup.ending.succeeded()) {
        judgement_.conclude(CheckStatus::inconclusive, "the set-up " + quote(check_.setup[index]) +
                                                           " did not succeed: " + cause(setup));
        return false;
      }
    }
    if (!check_.setup.empty()) {
      put_files();
    }
    return true;
  }

  void hold() {
    const ExecutionResult result = run(check_.command, "command");
    judgement_.result.exit_code = result.ending.exit_code;
    if (result.ending.reason == EndReason::cancelled) {
      judgement_.conclude(CheckStatus::inconclusive, "the check was cancelled");
    } else if (result.ending.succeeded()) {
      collect();
      judgement_.conclude(CheckStatus::passed, describe_ending(result.ending));
    } else {
      collect_if_possible();
      judgement_.conclude(CheckStatus::failed, cause(result));
    }
  }

 private:
  void put_files() {
    if (!check_.files.empty()) {
      site_.put_files(check_.files);
    }
  }

  ExecutionResult run(const std::string& command, const std::string& log_name) {
    CheckSite::Ran ran = site_.run(command, log_name);
    Evidence evidence = evidence_of_command(ran.result, ran.logs);
    evidence.environment_id = site_.environment_id();
    evidence.content_hash = patch_hash_;
    judgement_.evidence = std::move(evidence);
    keep(ran.logs);
    return std::move(ran.result);
  }

  void collect() {
    if (check_.artifacts.empty() && check_.junit.empty()) {
      return;
    }
    const CheckSite::Kept kept = site_.collect(check_.artifacts, check_.junit);
    keep(kept.artifacts);
    judgement_.result.tests = kept.tests;
    for (const std::string& warning : kept.warnings) {
      warn(warning);
    }
  }

  // The command has been seen to fail, and nothing that is left to read could undo that.
  void collect_if_possible() {
    try {
      collect();
    } catch (const Error& error) {
      warn(error.what());
    }
  }

  void keep(const std::vector<Artifact>& artifacts) {
    for (const Artifact& artifact : artifacts) {
      judgement_.result.artifact_ids.push_back(artifact.artifact_id);
      judgement_.artifacts.push_back(artifact);
    }
  }

  // Agents read warnings, and the patched code could spell acceptance files out in file names.
  void warn(const std::string& warning) {
    const std::string prefix = "check " + quote(check_.command) + ": ";
    if (!judgement_.result.restricted) {
      judgement_.warnings.push_back(prefix + warning);
    } else if (judgement_.warnings.empty()) {
      judgement_.warnings.push_back(prefix + "not all of its files or reports could be kept");
    }
  }

  std::string cause(const ExecutionResult& result) const {
    const Operation& operation = action_.operation;
    const std::string ending =
        describe_ending_within(result.ending, operation.boundary,
                               check_.timeout ? check_.timeout : operation.proposal.timeout);
    std::string text = key_lines(result);
    if (text.empty() || result.ending.reason != EndReason::exited) {
      text.insert(0, text.empty() ? ending : ending + ": ");
    }
    if (result.ending.network_attempts > 0) {
      text += " (it tried a connection that it is not allowed)";
    }
    return text;
  }

  const CommandCheck& check_;
  const Case& action_;
  CheckSite& site_;
  Judgement& judgement_;
  std::string patch_hash_;
};

bool skip_if_unfinished(const Case& action, Judgement& judgement) {
  const EndReason reason = action.result.ending.reason;
  const bool is_unfinished = reason == EndReason::timeout || reason == EndReason::cancelled;
  if (is_unfinished) {
    judgement.conclude(CheckStatus::skipped, "the action did not reach its end");
  }
  return is_unfinished;
}

}  // namespace

std::unique_ptr<CheckSite> prepared_site(const CommandCheck& check, std::size_t check_number,
                                         const Case& action, Judgement& judgement) {
  if (skip_if_unfinished(action, judgement)) {
    return nullptr;
  }
  const std::string patch_hash = sound_patch_hash(action);
  std::unique_ptr<CheckSite> site = action.world.fresh_browser(check, check_number);
  return Trial(check, action, *site, judgement).set_up(patch_hash) ? std::move(site) : nullptr;
}

void judge(const CommandCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement) {
  if (skip_if_unfinished(action, judgement)) {
    return;
  }
  const std::string patch_hash = sound_patch_hash(action);
  const std::unique_ptr<CheckSite> site = action.world.fresh_site(check, check_number);
  // Until here, nothing that a detail could quote has met the acceptance files.
  judgement.result.restricted = !check.files.empty();
  if (Trial trial(check, action, *site, judgement); trial.set_up(patch_hash)) {
    trial.hold();
  }
}

}  // namespace provost
