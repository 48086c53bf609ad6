// Turns what an action left behind into the operation's artifacts.
#pragma once

#include <string>
#include <vector>

#include "execution/channels/shell/command_log.h"
#include "harness/held_environment.h"
#include "verifier/verify.h"

namespace provost {

struct Services;

// Names the spool files of an action's output, which all start with the environment's id.
std::string spool_prefix(const std::string& environment_id, const std::string& operation_id);

inline constexpr std::size_t excerpt_budget = 6 * kibibyte;
// A snapshot is made to be read whole.
inline constexpr std::size_t screen_excerpt_budget = 10 * kibibyte;

// The result, with excerpts of both streams.
ExecutionResult read_result(const Ending& ending, const CommandLog& log,
                            std::size_t excerpt_size = excerpt_budget);
OutputExcerpt& excerpt_of(ExecutionResult& result, Stream stream);

Artifact& add_output_artifact(Operation& operation, Stream stream, const Blob& blob);
void save_output(Operation& operation, const CommandLog& log);

struct SaveTerms {
  bool patch = false;
  std::set<std::string> suspected;  // with any such secrets, all is sealed
  // False for a file that has been kept already. Empty: none has.
  std::function<bool(const std::string& path, const std::string& content_hash)> claim_file;
};

// The patch, the commits, the files that the proposal asks for and those that checks will read.
// Starts no collector if there is nothing to collect.
WorkspaceFindings save_workspace(Operation& operation, const std::vector<DeclaredCheck>& checks,
                                 Environment& sandbox, const SaveTerms& terms, Services& services);
WorkspaceFindings save_workspace(Operation& operation, const std::vector<DeclaredCheck>& checks,
                                 HeldEnvironment& environment, Services& services,
                                 std::set<std::string> suspected = {});

// Of the secrets that the environment's commands were shown, those whose values a daemon that has
// started since may not know.
std::set<std::string> forgotten_secrets(Services& services, const EnvironmentRecord& environment);

// The output of earlier operations in the same environment that could not be stored at the time.
void save_stranded_output(Operation& operation, Services& services);

// Adds a warning for each artifact from `first` on that is withheld or has a token's shape.
void warn_of_withheld(Operation& operation, std::size_t first);

// After a failure to save: keeps the environment's files, and says what has become of them.
std::string quarantine(HeldEnvironment& environment, const std::string& cause);
// Says both in the operation.
void note_unsaved(Operation& operation, const std::string& cause, const std::string& fate);

}  // namespace provost
