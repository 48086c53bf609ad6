// The secret broker: turns a secret's name into a credential for one operation.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "control/policy/network_settings.h"
#include "control/secrets/secret.h"
#include "control/secrets/secret_store.h"
#include "execution/gateway/broker/fetch.h"

namespace provost {

// Safe to use from many threads.
class Credential {
 public:
  virtual ~Credential() = default;

  virtual const SecretRecord& record() const = 0;
  // Made of letters, digits and _, and not to be guessed.
  virtual const std::string& placeholder() const = 0;

  // What to send now; a minted token is minted anew shortly before it expires. Nothing once the
  // secret has expired, or been removed or set again. Throws if minting fails.
  virtual std::optional<Secret> value() = 0;
};

class Broker {
 public:
  // Reads from Vault and mints at once, so that a failure comes before the command starts. Throws
  // `invalid` for a secret that is unknown or has expired, and `forbidden` for one that is bound to
  // other users or capabilities. `fetch` must outlive the result. The same `seed` and name give the
  // same placeholder; without one it is random.
  static std::unique_ptr<Credential> issue(SecretStore& store, const SecretUse& use,
                                           const std::string& name,
                                           const std::optional<VaultSettings>& vault, Fetch fetch,
                                           std::string_view seed = {});
};

}  // namespace provost
