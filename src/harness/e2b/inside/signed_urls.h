// The URLs with which anybody can read or write one path of a sandbox. The clients sign them with
// their access token, and name no sandbox in them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "contract/identity.h"

namespace provost::e2b {

struct Parts;
class SandboxBook;

struct SignedUrl {
  std::string path;
  bool writes = false;
  std::string user;
  std::optional<std::uint64_t> expires_at;  // in seconds since 1970
  std::string signature;
};

struct Signer {
  Identity identity;
  std::string sandbox_id;
};

// Tries each pass that was given out for a sandbox. Throws `unauthenticated`.
Signer find_signer(const Parts& parts, const SandboxBook& book, const SignedUrl& url);

}  // namespace provost::e2b
