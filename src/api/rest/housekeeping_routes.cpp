#include "api/rest/route.h"

namespace provost::rest {

std::vector<Route> housekeeping_routes() {
  return {};
}

}  // namespace provost::rest
