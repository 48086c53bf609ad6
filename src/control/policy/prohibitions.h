// What no rule of the operator's can allow.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/home.h"
#include "contract/identity.h"
#include "contract/proposal.h"

namespace provost {

// Absolute, with symlinks resolved.
struct ProtectedPaths {
  std::vector<std::string> owner_homes;
  std::vector<std::string> provost_paths;  // its state and its config

  // The owner's home is both $HOME and what the user database says.
  static ProtectedPaths locate(const Home& home);
};

struct Prohibition {
  std::string rule_id;
  std::string reason;
};

// Whether it has host paths or devices, which are for the owner alone.
bool uses_host(const EnvironmentSpec& spec);

// What can be told without looking at the host, so that the answer reveals nothing about it.
std::optional<Prohibition> prohibit_caller(const Identity& caller, const EnvironmentSpec& asked);

// `resolved` is `asked` with real paths.
std::optional<Prohibition> prohibit_paths(const ProtectedPaths& paths, const EnvironmentSpec& asked,
                                          const EnvironmentSpec& resolved);

}  // namespace provost
