// What `diff` and `apply` work on: an operation, or all that a living environment has changed.
#pragma once

#include <optional>
#include <string>

#include "cli/client.h"

namespace provost::cli {

// Whether its patch, if it has one, is all that a living environment had changed by then.
bool is_in_living_environment(const Operation& operation);

// `name` is an operation's id, or else an environment's id or name. An environment that lives is
// asked to save its changes now; one that is destroyed did so at its end.
Operation operation_with_changes_of(Client& client, const std::string& name);

// Nothing if there is none, or none that this caller may see.
std::optional<Operation> find_operation(Client& client, const std::string& operation_id);

}  // namespace provost::cli
