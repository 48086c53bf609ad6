#include "contract/proposal.h"

#include "base/hash.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/validation.h"

namespace provost {
namespace {

void validate_verification(const Proposal& proposal) {
  if (proposal.environment.reference.empty()) {
    refuse_input("`verify` needs the id or name of a living environment as its `environment`");
  }
  for (const Check& check : proposal.checks) {
    if (std::holds_alternative<ExitCodeCheck>(check) ||
        std::holds_alternative<OutputCheck>(check)) {
      refuse_input("`verify` runs no command, so an " + std::string(type_of(check)) +
                   " check has nothing to judge");
    }
  }
}

void validate_call(const Proposal& proposal) {
  if (!proposal.environment.reference.empty() || !proposal.artifacts.empty() ||
      !to_json(proposal.environment, Emit::set_only).get_object().empty()) {
    refuse_input("a `call` takes no `environment` and no `artifacts`");
  }
  for (const Check& check : proposal.checks) {
    if (needs_workspace(check)) {
      refuse_input("a `call` has no workspace, so a " + std::string(type_of(check)) +
                   " check has nothing to judge");
    }
    if (std::holds_alternative<PageCheck>(check)) {
      refuse_input("the browser of a `call` is its capability's, so declare a page check there");
    }
  }
}

}  // namespace

std::vector<const Grants*> Proposal::all_grants() const {
  std::vector all{&environment.grants};
  for (const Check& check : checks) {
    if (const CommandCheck* command = site_of(check)) {
      all.push_back(&command->grants);
    }
  }
  return all;
}

void Proposal::validate() const {
  if (!operation_id.empty()) {
    validate_name(operation_id, "the operation id");
  }
  if (!run_id.empty()) {
    validate_name(run_id, "the run id");
  }
  validate_action(action);
  environment.validate();
  if (std::holds_alternative<VerifyAction>(action)) {
    validate_verification(*this);
  }
  if (call() != nullptr) {
    validate_call(*this);
  }
  if (timeout) {
    validate_timeout(*timeout);
  }
  validate_count(checks.size(), 32, "checks");
  for (const Check& check : checks) {
    validate_check(check);
    if (environment.write && needs_base(check)) {
      refuse_input("a " + std::string(type_of(check)) +
                   " check needs the unchanged base, so it cannot be combined with `write`");
    }
  }
  validate_globs(artifacts, "artifact patterns");
  validate_count(labels.size(), 64, "labels");
  for (const auto& [key, value] : labels) {
    validate_name(key, "the label");
    validate_text(value, 1024, "the label's value");
    if (!is_utf8(value)) {
      refuse_input("the value of the label `" + key + "` is not UTF-8");
    }
  }
}

std::string request_hash(const Proposal& proposal) {
  Proposal request = proposal;
  request.operation_id.clear();
  // A retry from another shell is the same request. The fingerprint binds the PATH that was used.
  request.environment.tool_path.clear();
  // So is one from a window of another size, or one for which the daemon made up another id.
  if (auto* exec = std::get_if<ExecAction>(&request.action); exec != nullptr && exec->terminal) {
    exec->terminal = TerminalSize();
  }
  if (auto* lifecycle = std::get_if<LifecycleAction>(&request.action);
      lifecycle != nullptr &&
      (lifecycle->verb == LifecycleVerb::create || lifecycle->verb == LifecycleVerb::fork)) {
    lifecycle->environment_id.clear();
  }
  return sha256(canonical_json(to_json(request, Emit::set_only)));
}

}  // namespace provost
