// The routes for who is calling: delegation, tenants, sign-in and the issuer of workload tokens.
#pragma once

#include <vector>

#include "api/rest/route.h"

namespace provost::rest {

std::vector<Route> identity_routes();

}  // namespace provost::rest
