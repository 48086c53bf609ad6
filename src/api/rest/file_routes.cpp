#include "api/rest/route.h"

namespace provost::rest {

std::vector<Route> file_routes() {
  return {};
}

}  // namespace provost::rest
