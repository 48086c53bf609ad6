#include "harness/living/roster.h"

#include "harness/records.h"

namespace provost {

void Roster::add(const std::shared_ptr<Resident>& resident) {
  const std::shared_ptr<const EnvironmentRecord> record = resident->record();
  const std::string& name = record->terms.name;
  const std::scoped_lock lock(mutex_);
  if (is_closed_) {
    throw Error(ErrorKind::unavailable, "the daemon is stopping");
  }
  if (!name.empty() && !ids_.emplace(std::pair{record->tenant, name}, resident->id()).second) {
    refuse_taken_name(name);
  }
  by_id_.emplace(resident->id(), resident);
}

void Roster::remove(const EnvironmentRecord& record) {
  const std::scoped_lock lock(mutex_);
  if (by_id_.erase(record.environment_id) > 0) {
    ids_.erase({record.tenant, record.terms.name});
  }
}

std::shared_ptr<Resident> Roster::find(const std::string& environment_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(environment_id);
  return found == by_id_.end() ? nullptr : found->second;
}

std::shared_ptr<Resident> Roster::find(const Identity& caller, const std::string& reference) const {
  std::string id = reference;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto named = ids_.find({caller.tenant, reference}); named != ids_.end()) {
      id = named->second;
    }
  }
  std::shared_ptr<Resident> resident = find(id);
  return resident && may_see(caller, *resident->record()) ? resident : nullptr;
}

std::vector<std::shared_ptr<Resident>> Roster::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Resident>> residents;
  for (const auto& [id, resident] : by_id_) {
    residents.push_back(resident);
  }
  return residents;
}

void Roster::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
}

}  // namespace provost
