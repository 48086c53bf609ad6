// The keys of config.yaml about identity providers and workload tokens.
#pragma once

#include <vector>

#include "base/document.h"
#include "contract/operator_settings.h"

namespace provost {

// `oidc`, and that of each tenant.
std::vector<OidcSettings> read_oidc_settings(const Node& root);
WorkloadTokenSettings read_workload_token_settings(const Node& root);

}  // namespace provost
