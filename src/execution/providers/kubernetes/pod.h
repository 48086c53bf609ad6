// The pod of a machine, and what its status means.
//
// `fence` runs first, with NET_ADMIN: it takes the pod's interfaces down and redirects connections
// to the guest. `workload` has the template and the guest, and `relay` is where relays start. Those
// two meet the Restricted standard, and have different users and pid namespaces.
#pragma once

#include <string>

#include "base/json.h"
#include "execution/providers/remote/engine.h"

namespace provost {

inline constexpr std::string_view pod_owner_label = "provost/owner";

// `image` is the template's, by its digest.
json::value pod_for(const Machine& machine, const KubernetesSettings& settings,
                    const std::string& image, const std::string& owner);

struct PodState {
  bool is_running = false;
  bool has_ended = false;
  std::string failure;   // for which it will not run
  std::string obstacle;  // for which it does not run yet
};
PodState state_of_pod(const json::value& pod);

}  // namespace provost
