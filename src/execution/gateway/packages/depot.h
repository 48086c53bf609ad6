// What all sessions share of packages. Safe to use from many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "contract/scanner.h"
#include "control/packages/package_cache.h"
#include "control/packages/package_judge.h"
#include "store/database.h"

namespace provost {

class PackageDepot {
 public:
  PackageDepot(Database& records, std::string cache_folder, Scanner& own_scanner)
      : database(records), cache(std::move(cache_folder)), scanner(own_scanner) {}

  // Those of the settings, or else this machine's. Throws `invalid` if there are none.
  std::vector<PackageSource> sources(Ecosystem ecosystem, const EcosystemSettings& settings);

  // Null if the settings name none. They are read again when they have changed. Throws.
  std::shared_ptr<const Advisories> advisories(const PackageSettings& settings);
  PackageJudge judge(const PackageSettings& settings, const std::string& tenant,
                     Ecosystem ecosystem);

  // The servers to which a registry's indexes have led, so that an installer with a lockfile, which
  // asks for no index, finds them too. `registry` is the tenant and its URL.
  void note_download_server(const std::string& registry, const std::string& server);
  bool is_download_server(const std::string& registry, const std::string& server) const;

  Database& database;
  PackageCache cache;
  Scanner& scanner;

 private:
  std::mutex finding_;
  std::map<Ecosystem, std::pair<Time, std::vector<PackageSource>>> host_sources_;

  std::mutex reading_;
  std::string advisories_stamp_;
  std::shared_ptr<const Advisories> advisories_;

  mutable std::mutex mutex_;
  std::map<std::string, std::set<std::string>> download_servers_;
};

}  // namespace provost
