// The API as OpenAPI 3.1.
#pragma once

#include <string>
#include <vector>

#include "api/openapi/route_facts.h"
#include "api/rest/route.h"

namespace provost::openapi {

// Throws unless each route has its facts, and all facts their route.
std::string format_document(const std::vector<rest::Route>& routes,
                            const std::vector<RouteFacts>& facts);

}  // namespace provost::openapi
