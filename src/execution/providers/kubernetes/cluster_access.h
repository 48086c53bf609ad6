// Where a cluster's API server is, and how the daemon proves who it is there.
#pragma once

#include <string>

#include "base/tls/connector.h"
#include "execution/providers/remote/settings.h"

namespace provost {

struct ClusterAccess {
  std::string server;
  std::string default_namespace = "default";
  tls::Connector::Material tls;
  std::string token;
  std::string token_file;  // read for each request, since such tokens are replaced

  // From the kubeconfig or, without one, as a pod has it. Throws `invalid`, naming the place.
  static ClusterAccess read(const KubernetesSettings& settings);

  // Empty if there is none.
  std::string present_token() const;
};

}  // namespace provost
