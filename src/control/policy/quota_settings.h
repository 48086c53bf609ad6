// The operator's quotas, as config.yaml states them under `quota` and `tenants.NAME.quota`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "contract/quota.h"

namespace provost {

class Node;

struct TenantQuota {
  QuotaFigures whole;
  QuotaFigures per_agent;                      // for `agent:USER`, with all below it
  std::map<std::string, QuotaFigures> agents;  // by "USER" or "USER/planner"

  bool operator==(const TenantQuota&) const = default;
};

struct QuotaSettings {
  std::optional<std::uint64_t> total_operations;
  TenantQuota defaults;
  std::map<std::string, TenantQuota> tenants;  // with the defaults filled in

  bool operator==(const QuotaSettings&) const = default;

  // With an empty subject, the tenant's; with an empty tenant too, the machine's.
  QuotaFigures limits_of(const std::string& tenant, std::string_view subject) const;

  // From the root of config.yaml. Throws `invalid`, naming the place.
  static QuotaSettings read(const Node& root);
};

}  // namespace provost
