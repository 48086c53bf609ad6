// The network of a living environment. The environment is the unit of authority, so all its
// processes share one gateway session, which is open only while there are any. Safe to use from
// many threads.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "contract/egress.h"
#include "contract/grants.h"
#include "contract/identity.h"

namespace provost {

class LivingEnvironment;
class NetworkLog;
struct Authority;
struct Services;

// A living environment uses secrets as its own subject, whoever gave it this authority. Throws
// `forbidden` if the right to has been withdrawn.
SecretUse use_under(Services& services, const Authority& authority);

class EnvironmentNetwork {
 public:
  // It allows nothing until open().
  EnvironmentNetwork(Services& services, std::string tenant, std::string environment_id);
  EnvironmentNetwork(const EnvironmentNetwork&) = delete;
  EnvironmentNetwork& operator=(const EnvironmentNetwork&) = delete;
  ~EnvironmentNetwork();

  // For Provider::create_living. It also fits grants that are added later.
  NetworkSetUp set_up(const Grants& grants) const;

  // The environment has the grants of this proposal from now on, in place of any before.
  // Placeholders stay the same, and connections that are no longer allowed are cut. Throws, and
  // changes nothing, if a credential cannot be had.
  void open(const Authority& authority, LivingEnvironment& sandbox);

  // While they are, every cookie that arrives is made HttpOnly, and connections on which one could
  // pass unread move no further byte. It outlasts close().
  void set_cookies_closed(bool are_closed);

  // For as long as the result is held, all its processes have only what an install gets.
  [[nodiscard]] std::shared_ptr<void> narrow_for_install();

  // Returns when every connection is closed. Placeholders are worthless until the next open().
  void close();

  // The environment has no processes, so the session can end. Does not wait.
  void rest();

  // Closes it, and removes what it keeps for a later daemon.
  void forget();

  // For a command that is about to start. Throws if a credential cannot be had.
  std::map<std::string, std::string> variables();

  // The same, with the secrets that the command's own ticket binds.
  std::map<std::string, std::string> variables(
      const std::map<std::string, std::string>& secret_ids);

  // From the one call to the other, the log gets all that the environment does. `is_busy`: whether
  // any of its processes is left.
  void add_log(std::shared_ptr<NetworkLog> log);
  void remove_log(const NetworkLog& log, const std::function<bool()>& is_busy);

 private:
  class Outlet;
  std::shared_ptr<Outlet> outlet_;
};

}  // namespace provost
