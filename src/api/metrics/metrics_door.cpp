#include "api/metrics/metrics_door.h"

#include "api/rest/authentication.h"
#include "api/rest/route.h"
#include "harness/administration.h"
#include "insight/metrics/exposition.h"
#include "insight/metrics/reports.h"

namespace provost {

bool MetricsDoor::claims(const http::Head& head) const {
  return std::string_view(head.target).substr(0, head.target.find('?')) == "/metrics";
}

http::Handler MetricsDoor::admit(const http::Request& request) {
  Identity caller = rest::authenticate(request, [this](std::string_view token) {
    return reports_.is_scrape_token(token) ? Identity::owner()
                                           : administration_.authenticate(token);
  });
  rest::match_route({{"GET", "/metrics"}}, request.head.method, {"metrics"});
  return [this, caller = std::move(caller)](http::Exchange& exchange) {
    exchange.reply(200, metrics::exposition_type, reports_.scrape(caller));
  };
}

}  // namespace provost
