// Tells which capability an HTTP request of a sandbox amounts to.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/capabilities/catalog.h"

namespace provost {

struct SeenRequest {
  std::vector<http::HostPort> servers;  // the one that it is for, under each name that it has
  std::vector<std::string> methods;     // all that a server might take it for, the plain one first
  std::string target;
  std::vector<std::string> header_names;  // in lower case
  std::string content_type;
  std::string body;
};

struct RequestMatch {
  std::shared_ptr<const Capability> capability;
  // Only if the request says nothing but what a route would for these arguments. Otherwise it
  // merely has the route's method and path, in some way that a server might read it.
  std::optional<JsonText> arguments;
  std::vector<std::string> routes;  // all of the capability that fit it as well
  std::string own_id;               // what it has in the place of {operation_id}
};

// Of several that fit, the riskiest exact one, or else the riskiest. Whether any fits depends
// neither on the headers nor on the body.
std::optional<RequestMatch> match_request(const Capabilities& capabilities,
                                          const SeenRequest& request);

}  // namespace provost
