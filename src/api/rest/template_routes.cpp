#include "api/rest/route.h"

namespace provost::rest {

std::vector<Route> template_routes() {
  return {};
}

}  // namespace provost::rest
