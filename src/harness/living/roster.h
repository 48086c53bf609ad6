// The living environments that are not gone, by id and by name. Safe to use from many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "harness/living/resident.h"

namespace provost {

class Roster {
 public:
  // Throws `conflict` if its name is taken, and `unavailable` once closed.
  void add(const std::shared_ptr<Resident>& resident);
  void remove(const EnvironmentRecord& record);

  // Both give null if there is none.
  std::shared_ptr<Resident> find(const std::string& environment_id) const;
  std::shared_ptr<Resident> find(const Identity& caller, const std::string& reference) const;

  std::vector<std::shared_ptr<Resident>> all() const;
  void close();

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Resident>> by_id_;
  std::map<std::pair<std::string, std::string>, std::string> ids_;  // by tenant and name
  bool is_closed_ = false;
};

}  // namespace provost
