#include "insight/metrics/vulnerabilities.h"

#include <algorithm>

#include "execution/gateway/gateway.h"
#include "execution/gateway/packages/depot.h"
#include "harness/package_lists.h"
#include "harness/services.h"
#include "harness/templates/templates.h"

namespace provost::metrics {
namespace {

constexpr std::size_t most_systems_of_a_tenant = 20;
constexpr std::size_t most_known_systems = 1000;

std::vector<std::string> most_used_systems(const Figures& figures) {
  const Figures::Values uses = figures.family(figure::system);
  std::vector<std::string> systems;
  for (const auto& [system, count] : uses) {
    if (system != all_others) {
      systems.push_back(system);
    }
  }
  std::ranges::stable_sort(systems, std::greater(), [&](const auto& one) { return uses.at(one); });
  systems.resize(std::min(systems.size(), most_systems_of_a_tenant));
  return systems;
}

}  // namespace

SystemFlaws Vulnerabilities::among(const std::map<std::string, Figures>& by_tenant,
                                   std::vector<std::string>& warnings) {
  const std::scoped_lock lock(mutex_);
  SystemFlaws flaws;
  try {
    auto latest = services_.gateway.facilities().packages().advisories(
        services_.policy.edition()->rules.packages);
    if (latest != advisories_ || known_.size() > most_known_systems) {
      known_.clear();
    }
    advisories_ = std::move(latest);
    if (!advisories_) {
      return {};
    }
    std::set<std::string> all;
    for (const auto& [tenant, figures] : by_tenant) {
      for (const std::string& system : most_used_systems(figures)) {
        if (const std::set<std::string>* own = advisories_against(tenant, system)) {
          all.insert(own->begin(), own->end());
          ++flaws.systems;
        }
      }
    }
    flaws.advisories = std::ssize(all);
  } catch (const Error& error) {
    warnings.push_back(std::string("the systems' vulnerabilities are not known: ") + error.what());
    return {};
  }
  return flaws;
}

const std::set<std::string>* Vulnerabilities::advisories_against(const std::string& tenant,
                                                                 const std::string& system) {
  TemplateRecord record;
  try {
    record = services_.templates->show({tenant, "owner", Role::owner}, system);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      throw;
    }
    return nullptr;
  }
  if (!known_.contains(record.image.digest)) {
    const json::value list = packages_of_template(services_, record);
    std::set<std::string>& ids = known_[record.image.digest];
    for (const json::value& one : list.at("vulnerabilities").as_array()) {
      ids.emplace(one.at("id").as_string());
    }
  }
  return &known_.at(record.image.digest);
}

}  // namespace provost::metrics
