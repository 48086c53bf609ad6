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
std::string spool_prefix(const std::string& environment_id, const Operation& operation);

// The result, with excerpts of both streams.
ExecutionResult read_result(const Ending& ending, const CommandLog& log);
OutputExcerpt& excerpt_of(ExecutionResult& result, Stream stream);

Artifact& add_output_artifact(Operation& operation, Stream stream, const Blob& blob);
void save_output(Operation& operation, const CommandLog& log);

// The patch, the commits, the files that the proposal asks for and those that checks will read.
// Starts no collector if there is nothing to collect. With `suspected` secrets, all is sealed.
WorkspaceFindings save_workspace(Operation& operation, const std::vector<DeclaredCheck>& checks,
                                 HeldEnvironment& environment, Services& services,
                                 const std::set<std::string>& suspected = {});

// Adds a warning for each artifact from `first` on that is withheld.
void warn_of_withheld(Operation& operation, std::size_t first);

// After a failure to save: keeps the environment's files, and says so in the operation.
void keep_unsaved(Operation& operation, HeldEnvironment& environment, const std::string& cause);

}  // namespace provost
