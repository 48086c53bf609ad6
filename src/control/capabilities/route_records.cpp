#include "control/capabilities/route_records.h"

#include <cmath>

#include "control/stored_record.h"

namespace provost {
namespace {

constexpr double weight_of_latest = 0.3;
constexpr std::chrono::duration<double> half_life = std::chrono::minutes(10);

}  // namespace

double RouteRecord::success_at(Time time) const {
  return 1 - (failure_rate * std::exp2(-std::max((time - updated_at) / half_life, 0.0)));
}

RouteRecords find_route_records(Reader& reader, const std::string& tenant,
                                const std::string& capability) {
  RouteRecords records;
  reader.for_each("SELECT route, record FROM route_records WHERE tenant = $1 AND capability = $2",
                  {tenant, capability}, [&](const Row& row) {
                    records.emplace(row.text(0), from_record<RouteRecord>(row.text(1)));
                  });
  return records;
}

void note_route_attempt(Transaction& transaction, const std::string& tenant,
                        const std::string& capability, const std::string& route,
                        std::optional<Duration> latency) {
  RouteRecord record = find_route_records(transaction, tenant, capability)[route];
  const Time at = now();
  record.failure_rate = std::lerp(1 - record.success_at(at), latency ? 0.0 : 1.0, weight_of_latest);
  if (latency) {
    const auto seen = static_cast<double>(latency->count());
    record.latency_ms = std::lerp(record.latency_ms.value_or(seen), seen, weight_of_latest);
  }
  record.updated_at = at;
  transaction.execute(
      "INSERT INTO route_records (tenant, capability, route, record) VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (tenant, capability, route) DO UPDATE SET record = $4",
      {tenant, capability, route, to_record(record)});
}

}  // namespace provost
