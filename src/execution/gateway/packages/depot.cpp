#include "execution/gateway/packages/depot.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "control/packages/host_registries.h"

namespace provost {
namespace {

constexpr std::chrono::seconds life_of_host_sources(2);
constexpr std::size_t most_download_servers = 256;

}  // namespace

std::vector<PackageSource> PackageDepot::sources(Ecosystem ecosystem,
                                                 const EcosystemSettings& settings) {
  if (!settings.sources.empty()) {
    return settings.sources;
  }
  const std::scoped_lock lock(finding_);
  auto& [found_at, found] = host_sources_[ecosystem];
  if (std::chrono::abs(now() - found_at) > life_of_host_sources) {
    found = find_host_sources(ecosystem);
    found_at = now();
  }
  return found;
}

std::shared_ptr<const Advisories> PackageDepot::advisories(const PackageSettings& settings) {
  const std::string& path = settings.advisories_path;
  if (path.empty()) {
    return nullptr;
  }
  try {
    struct stat status{};
    check_call(stat(path.c_str(), &status), "read", path);
    std::string stamp = fmt::format("{} {} {} {}.{}", path, status.st_ino, status.st_size,
                                    status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    const std::scoped_lock lock(reading_);
    if (stamp != advisories_stamp_) {
      advisories_ = std::make_shared<const Advisories>(path);
      advisories_stamp_ = std::move(stamp);
    }
    return advisories_;
  } catch (const Error& error) {
    throw Error(ErrorKind::invalid, std::string("`packages.osv` in config.yaml: ") + error.what());
  }
}

PackageJudge PackageDepot::judge(const PackageSettings& settings, const std::string& tenant,
                                 Ecosystem ecosystem) {
  static const std::string own_distribution =
      distribution_in(read_file_if_present("/etc/os-release").value_or(""));
  const EcosystemSettings& own = settings.of(tenant, ecosystem);
  if (ecosystem == Ecosystem::apt && !settings.advisories_path.empty() &&
      own.distribution.empty() && own_distribution.empty()) {
    throw Error(ErrorKind::invalid,
                "this machine is no release of Debian or Ubuntu, so `packages.apt.distribution` in "
                "config.yaml must say whose advisories hold, as in Debian:12");
  }
  return {ecosystem, own, advisories(settings),
          own.distribution.empty() ? own_distribution : own.distribution};
}

void PackageDepot::note_download_server(const std::string& registry, const std::string& server) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string>& known = download_servers_[registry];
  if (known.size() >= most_download_servers) {
    known.clear();
  }
  known.insert(server);
}

bool PackageDepot::is_download_server(const std::string& registry,
                                      const std::string& server) const {
  const std::scoped_lock lock(mutex_);
  const auto known = download_servers_.find(registry);
  return known != download_servers_.end() && known->second.contains(server);
}

}  // namespace provost
