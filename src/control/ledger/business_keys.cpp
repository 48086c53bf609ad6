#include "control/ledger/business_keys.h"

#include "base/hash.h"
#include "contract/capability.h"
#include "control/stored_record.h"

namespace provost {

bool is_without_effect(const Operation& operation) {
  using enum OperationState;
  switch (operation.state) {
    case denied:
    case not_executed:
    case compensated:
      return true;
    case cancelled:
    case completed:
      return operation.call.applied == false || !operation.started_at;
    default:
      return false;
  }
}

std::optional<KeyHolder> claim_business_key(Transaction& transaction, const Operation& operation,
                                            const Resolution& resolution) {
  const std::string& tenant = operation.caller.tenant;
  const std::string key_hash = sha256(resolution.capability->name + "\n" + resolution.business_key);
  const std::string call_hash = sha256(resolution.arguments.text);
  std::optional<KeyHolder> holder;
  transaction.for_each(
      "SELECT record, call_hash FROM business_keys JOIN operations USING (tenant, operation_id) "
      "WHERE tenant = $1 AND key_hash = $2",
      {tenant, key_hash}, [&](const Row& row) {
        holder = {from_record<Operation>(row.text(0)), row.text(1) == call_hash};
      });
  if (holder && !is_without_effect(holder->operation)) {
    return holder;
  }
  transaction.execute(
      "INSERT INTO business_keys (tenant, key_hash, call_hash, operation_id) "
      "VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (tenant, key_hash) DO UPDATE SET call_hash = $3, operation_id = $4",
      {tenant, key_hash, call_hash, operation.operation_id});
  return std::nullopt;
}

}  // namespace provost
