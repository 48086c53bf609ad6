#include "contract/network_event.h"

#include <algorithm>
#include <tuple>

namespace provost {

std::vector<FetchedPackage> packages_in(const std::vector<NetworkEvent>& events) {
  std::vector<FetchedPackage> packages;
  for (const NetworkEvent& event : events) {
    if (event.package) {
      packages.push_back(*event.package);
    }
  }
  const auto identity = [](const FetchedPackage& one) {
    return std::tie(one.ecosystem, one.name, one.version, one.content_hash);
  };
  std::ranges::stable_sort(packages, {}, identity);
  packages.erase(std::ranges::unique(packages, {}, identity).begin(), packages.end());
  return packages;
}

}  // namespace provost
