#include "execution/gateway/secret_places.h"

namespace provost {

std::vector<SecretBinding> bindings_of(const SecretRecord& secret, const Grants& grants) {
  std::vector<SecretBinding> bindings;
  for (const SecretRoute& route : grants.routes) {
    if (secret.binding.hosts_by_policy && route.secret == secret.name) {
      bindings.push_back({.hosts = route.hosts, .headers = route.headers});
    }
  }
  return bindings.empty() ? std::vector{secret.binding} : bindings;
}

}  // namespace provost
