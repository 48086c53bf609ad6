#include "cli/workspace_patterns.h"

#include "base/files.h"
#include "base/glob.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

// The start of an absolute pattern that names the workspace; empty if none does.
std::string workspace_prefix_of(const std::string& pattern, const std::string& workspace) {
  if (workspace.starts_with(image_workspace_prefix)) {
    std::string folder = workspace.substr(image_workspace_prefix.size());
    folder.erase(folder.find_last_not_of('/') + 1);
    if (!folder.empty() && is_within(pattern, folder)) {
      return folder;
    }
  } else if (const std::optional<std::string> real_workspace = real_path(workspace)) {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = pattern.find('/', end + 1);
      // $PWD can lead through symlinks.
      if (real_path(pattern.substr(0, end)) == real_workspace) {
        return pattern.substr(0, end);
      }
    }
  }
  return std::string(is_within(pattern, workspace_mount) ? workspace_mount : "");
}

void anchor(std::vector<std::string>& patterns, const std::string& workspace) {
  for (std::string& pattern : patterns) {
    validate_pattern(pattern);
    const std::string prefix =
        pattern.starts_with('/') ? workspace_prefix_of(pattern, workspace) : "";
    if (prefix.empty()) {
      continue;
    }
    const std::string rest = pattern == prefix ? "/" : pattern.substr(prefix.size());
    if (workspace.starts_with('/') && status_of(workspace + prefix)) {
      refuse_input(in_backticks(pattern) + " could start at the workspace or at a folder in it; " +
                   "write " + in_backticks("." + rest) + " or " + in_backticks("." + pattern));
    }
    pattern = rest;
  }
}

}  // namespace

void validate_pattern(const std::string& pattern) {
  compile_globs({pattern});
  if (pattern.starts_with('~')) {
    refuse_input(in_backticks(pattern) +
                 " is not a pattern inside the workspace; write it from there, like src/**, or "
                 "write \\~ for a name that begins with a tilde");
  }
}

void anchor_patterns(EnvironmentSpec& environment) {
  anchor(environment.hide, environment.workspace);
}

void anchor_patterns(Proposal& proposal) {
  const std::string& workspace = proposal.environment.workspace;
  anchor(proposal.artifacts, workspace);
  for (Check& check : proposal.checks) {
    if (auto* changes = std::get_if<ChangesCheck>(&check)) {
      anchor(changes->only, workspace);
      anchor(changes->protect, workspace);
    } else if (auto* command = std::get_if<CommandCheck>(&check)) {
      anchor(command->artifacts, workspace);
      anchor(command->junit, workspace);
    }
  }
}

}  // namespace provost::cli
