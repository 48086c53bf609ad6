// What config.yaml says under `approvals`, for all tenants or for one.
#pragma once

#include <map>
#include <string>

#include "base/time.h"

namespace provost {

class Node;

struct ApprovalTerms {
  Duration ttl = std::chrono::hours(24);
  std::string webhook;  // a URL; empty: none
};

struct ApprovalSettings {
  ApprovalTerms common;
  std::map<std::string, ApprovalTerms> for_tenants;

  const ApprovalTerms& of(const std::string& tenant) const;

  // From the root of config.yaml. Throws `invalid`, naming the place.
  static ApprovalSettings read(const Node& root);
};

Duration read_approval_ttl(const Node& node);

}  // namespace provost
