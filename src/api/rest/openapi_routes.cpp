// The route that describes all routes.

#include "api/openapi/document.h"
#include "api/rest/call.h"
#include "api/rest/route.h"

namespace provost::rest {
namespace {

void send_document(Call& call) {
  static const std::string document =
      openapi::format_document(all_routes(), openapi::route_facts());
  call.exchange.reply(200, http::json_type, document);
}

}  // namespace

std::vector<Route> openapi_routes() {
  return {{"GET", "/openapi.json", send_document, {}, Access::anybody}};
}

}  // namespace provost::rest
