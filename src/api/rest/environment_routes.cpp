#include "api/rest/route.h"

namespace provost::rest {

std::vector<Route> environment_routes() {
  return {};
}

}  // namespace provost::rest
