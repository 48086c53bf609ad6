#include "api/rest/route.h"

namespace provost::rest {

std::vector<Route> rerun_routes() {
  return {};
}

}  // namespace provost::rest
