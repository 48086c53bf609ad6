// What only the E2B API knows about sandboxes, snapshots, templates, volumes and secrets. Each is a
// described struct with a static `kind`, and its id is unique among those of its tenant and kind.
// Safe to use from many threads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/stored_record.h"
#include "store/lease.h"

namespace provost::e2b {

class Objects {
 public:
  Objects(Database& database, const Lease& lease) : database_(database), lease_(lease) {}

  // Adds or replaces it.
  template <class Object>
  void put(const std::string& tenant, const std::string& id, const Object& object,
           Durability durability = Durability::synced) {
    put_record(tenant, Object::kind, id, to_record(object), durability);
  }

  // Whether it was there.
  template <class Object>
  bool erase(const std::string& tenant, const std::string& id,
             Durability durability = Durability::synced) {
    return erase_record(tenant, Object::kind, id, durability);
  }

  template <class Object>
  std::optional<Object> find(const std::string& tenant, const std::string& id) const {
    return find_record<Object>(
        database_.read(),
        "SELECT record FROM e2b_objects WHERE kind = $1 AND tenant = $2 AND object_id = $3",
        {Object::kind, tenant, id});
  }

  // Of a kind whose ids are unique among all tenants.
  template <class Object>
  std::optional<Object> find_in_any_tenant(const std::string& id) const {
    return find_record<Object>(database_.read(),
                               "SELECT record FROM e2b_objects WHERE kind = $1 AND object_id = $2",
                               {Object::kind, id});
  }

  // By id.
  template <class Object>
  std::vector<Object> list(const std::string& tenant) const {
    return list_records<Object>(
        database_.read(),
        "SELECT record FROM e2b_objects WHERE kind = $1 AND tenant = $2 ORDER BY object_id",
        {Object::kind, tenant});
  }

  template <class Object>
  std::vector<Object> of_all_tenants() const {
    return list_records<Object>(database_.read(), "SELECT record FROM e2b_objects WHERE kind = $1",
                                {Object::kind});
  }

 private:
  void put_record(const std::string& tenant, std::string_view kind, const std::string& id,
                  const std::string& record, Durability durability);
  bool erase_record(const std::string& tenant, std::string_view kind, const std::string& id,
                    Durability durability);

  Database& database_;
  const Lease& lease_;
};

}  // namespace provost::e2b
