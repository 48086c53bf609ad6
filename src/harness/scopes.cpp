#include "harness/scopes.h"

#include <algorithm>

#include "base/error.h"
#include "base/glob.h"
#include "base/text.h"

namespace provost {
namespace {

void require_kept_within(const std::vector<std::string>& patterns,
                         const std::vector<std::string>& scope) {
  for (const std::string& pattern : patterns) {
    std::vector<std::string> names = split(pattern, '/');
    std::erase(names, ".");
    if (std::ranges::count(scope, pattern) == 0 && !may_keep(scope, join(names, "/"))) {
      throw Error(ErrorKind::forbidden, in_backticks(pattern, 200) +
                                            " is outside the environment's artifact scope: " +
                                            abbreviate(printable(join(scope, ", ")), 300));
    }
  }
}

void require_granted(const std::vector<std::string>& asked,
                     const std::vector<std::string>& granted) {
  for (const std::string& name : asked) {
    if (std::ranges::count(granted, name) == 0) {
      throw Error(ErrorKind::forbidden, "a check's secret " + name +
                                            " is outside the environment's secret scope; "
                                            "`provost env update` grants it");
    }
  }
}

}  // namespace

void require_within_scopes(const Proposal& proposal, const EnvironmentRecord& environment) {
  const std::vector<std::string>& scope = environment.terms.artifact_scope;
  const Grants& granted = environment.spec.grants;
  require_kept_within(proposal.artifacts, scope);
  for (const Check& check : proposal.checks) {
    if (const CommandCheck* command = site_of(check)) {
      require_kept_within(command->artifacts, scope);
      require_granted(command->grants.secrets, granted.secrets);
      require_granted(command->grants.ssh_keys, granted.ssh_keys);
      require_granted(command->grants.exposed_secrets, granted.exposed_secrets);
      require_granted(command->grants.secret_names(), granted.secret_names());
    } else if (const auto* file = std::get_if<FileCheck>(&check)) {
      require_kept_within({file->path}, scope);
    }
  }
}

bool may_keep(const std::vector<std::string>& artifact_scope, const std::string& path) {
  return artifact_scope.empty() ||
         matches_any(compile_globs(artifact_scope, Glob::PlainName::at_top), path);
}

}  // namespace provost
