#include "control/e2b/objects.h"

namespace provost::e2b {

void Objects::put_record(const std::string& tenant, std::string_view kind, const std::string& id,
                         const std::string& record, Durability durability) {
  Transaction transaction = database_.begin(durability);
  lease_.check(transaction);
  transaction.execute(
      "INSERT INTO e2b_objects (kind, tenant, object_id, record) VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (kind, tenant, object_id) DO UPDATE SET record = excluded.record",
      {kind, tenant, id, record});
  transaction.commit();
}

bool Objects::erase_record(const std::string& tenant, std::string_view kind, const std::string& id,
                           Durability durability) {
  Transaction transaction = database_.begin(durability);
  lease_.check(transaction);
  const std::size_t erased = transaction.execute(
      "DELETE FROM e2b_objects WHERE kind = $1 AND tenant = $2 AND object_id = $3",
      {kind, tenant, id});
  transaction.commit();
  return erased > 0;
}

}  // namespace provost::e2b
