#include "control/ledger/list_query.h"

#include <fmt/format.h>

namespace provost {
namespace {

// Neither engine has statistics to choose an index by. It is left no choice: a condition on such an
// expression can use none.
std::string unless_leading(const std::string& column, bool leads) {
  return leads ? column : "(" + column + " || '')";
}

}  // namespace

GrowingQuery operation_list_query(const std::string& tenant,
                                  const std::optional<std::string>& subject,
                                  const OperationFilter& filter) {
  const bool by_id = filter.run_id || filter.environment_id;
  const bool by_state = !by_id && filter.state && filter.state != OperationState::completed;
  const bool by_label = !by_id && !by_state && !filter.labels.empty();
  const std::string led = by_label ? "led" : "operations";

  GrowingQuery query{"SELECT summary FROM ", {tenant}};
  if (by_label) {
    // PostgreSQL limits the size of an index's rows, so that has only the start of a value.
    const auto& [name, value] = *filter.labels.begin();
    const std::string of_name = query.placeholder(name);
    query.sql += fmt::format(
        "operation_labels AS led CROSS JOIN operations WHERE led.tenant = $1 AND led.name = {} "
        "AND substr(led.value, 1, 200) = substr({}, 1, 200) "
        "AND operations.operation_id = led.operation_id AND operations.tenant = $1",
        of_name, query.placeholder(value));
  } else {
    query.sql += "operations WHERE tenant = $1";
  }
  const std::string of_subject = subject ? query.placeholder(*subject) : "";
  if (subject) {
    query.sql +=
        " AND " + unless_leading("subject", !by_id && !by_state && !by_label) + " = " + of_subject;
  }
  // A cursor that the caller may not see gives an empty list, as one that does not exist does.
  if (filter.before) {
    query.sql += fmt::format(
        " AND ({0}.created_at, {0}.operation_id) < (SELECT created_at, operation_id "
        "FROM operations WHERE tenant = $1 AND operation_id = {1}{2})",
        led, query.placeholder(*filter.before),
        subject ? " AND " + unless_leading("subject", false) + " = " + of_subject : "");
  }
  if (filter.run_id) {
    query.sql += " AND run_id = " + query.placeholder(*filter.run_id);
  }
  if (filter.environment_id) {
    query.sql += " AND environment_id = " + query.placeholder(*filter.environment_id);
  }
  if (filter.state) {
    query.sql += by_state ? " AND state <> 'completed' AND " : " AND ";
    query.sql +=
        unless_leading("state", by_state) + " = " + query.placeholder(name_of(*filter.state));
  }
  for (const auto& [name, value] : filter.labels) {
    query.sql +=
        " AND EXISTS (SELECT 1 FROM operation_labels AS label WHERE label.tenant = $1 "
        "AND label.operation_id = operations.operation_id";
    query.sql += " AND label.name = " + query.placeholder(name);
    query.sql += " AND label.value = " + query.placeholder(value) + ")";
  }
  query.sql += fmt::format(" ORDER BY {0}.created_at DESC, {0}.operation_id DESC LIMIT {1}", led,
                           query.placeholder(static_cast<std::int64_t>(filter.limit)));
  return query;
}

}  // namespace provost
