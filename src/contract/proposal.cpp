#include "contract/proposal.h"

#include "base/hash.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/validation.h"

namespace provost {

std::vector<const Grants*> Proposal::all_grants() const {
  std::vector all{&environment.grants};
  for (const Check& check : checks) {
    if (const auto* command = std::get_if<CommandCheck>(&check)) {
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
  return sha256(canonical_json(to_json(request, Emit::set_only)));
}

}  // namespace provost
