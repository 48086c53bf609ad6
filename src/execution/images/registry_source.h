// An image in a registry that speaks the OCI distribution protocol.
#pragma once

#include <memory>

#include "control/secrets/secret.h"
#include "execution/images/image_reference.h"
#include "execution/images/image_source.h"

namespace provost {

class Facilities;
class Leash;

struct RegistryLogin {
  std::string username;
  Secret password;
};

struct RegistryAccess {
  std::string server;  // HOST[:PORT]: the registry, or its mirror
  // The operator vouches for it, so it and the hosts that it refers to may be private.
  bool is_configured = false;
  // It may be private. The hosts that it refers to may be so only if it is.
  bool is_owners_choice = false;
  bool plain_http = false;
  // Called only if the registry asks. The login goes to it and to its token service, and never
  // where a redirect leads.
  std::function<std::optional<RegistryLogin>()> login;
};

std::unique_ptr<ImageSource> open_registry_source(ImageReference reference, RegistryAccess access,
                                                  Facilities& facilities, Leash& leash);

}  // namespace provost
