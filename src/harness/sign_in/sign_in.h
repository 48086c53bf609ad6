// How people sign in through an OpenID Connect provider. This is the only source of identities that
// are `signed_in`. All methods block, and are safe to call from many threads.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "contract/token.h"

namespace provost {

struct Services;

class SignIn {
 public:
  explicit SignIn(Services& services);
  SignIn(const SignIn&) = delete;
  SignIn& operator=(const SignIn&) = delete;
  ~SignIn();

  // Nothing if the text is no JWT, no provider is configured, or the token has been revoked here.
  // Throws `unauthenticated`, with the reason, for one that is not good, and `forbidden` for a
  // person who has no role.
  std::optional<Identity> authenticate(std::string_view id_token);

  // With no tenant named, the person gets the first role that fits.
  PendingLogin start_login(const std::string& tenant);
  // Nothing until the person has confirmed. The token is given once; then this throws `not_found`.
  std::optional<IssuedToken> finish_login(const std::string& login_id);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace provost
