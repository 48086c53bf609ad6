// The known vulnerabilities of the systems that were used. Listing a system's packages is slow, so
// each list is kept until the advisories change. Safe to use from many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "insight/metrics/definitions.h"

namespace provost {
class Advisories;
struct Services;
}  // namespace provost

namespace provost::metrics {

class Vulnerabilities {
 public:
  explicit Vulnerabilities(Services& services) : services_(services) {}

  // Of each tenant's most used systems. None is looked up without a file of advisories.
  SystemFlaws among(const std::map<std::string, Figures>& by_tenant,
                    std::vector<std::string>& warnings);

 private:
  // Null for a system that is no longer there.
  const std::set<std::string>* advisories_against(const std::string& tenant,
                                                  const std::string& system);

  Services& services_;
  std::mutex mutex_;
  std::shared_ptr<const Advisories> advisories_;
  std::map<std::string, std::set<std::string>> known_;  // by the system's digest
};

}  // namespace provost::metrics
