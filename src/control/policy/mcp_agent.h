// The identity under which a model acts through the MCP server. It always has the role `agent`.
#pragma once

#include "contract/identity.h"

namespace provost {

struct Capability;
struct RuleSet;

// An agent stays itself. Anybody else delegates to the agent `@mcp`, a name that no token can have,
// so only the daemon ever acts as it. Throws `forbidden` for an admin who has the owner's name.
Identity mcp_agent_of(const Identity& starter);

// The reverse. Any other caller is returned as it is.
Identity starter_of(const Identity& caller);

// Whether the owner has written the spec and the grants that this caller proposes: it is the owner,
// or the owner's `@mcp`, whose model chooses only what to do within them.
bool has_owners_spec(const Identity& caller);

// False if its delegation or a rule denies the caller every call of it, whatever the arguments.
bool may_ever_call(const RuleSet& rules, const Identity& caller, const Capability& capability);

}  // namespace provost
