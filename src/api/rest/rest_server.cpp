#include "api/rest/rest_server.h"

#include <algorithm>

#include "api/rest/authentication.h"
#include "api/rest/call.h"
#include "api/rest/query_keys.h"
#include "api/rest/route.h"
#include "base/http/server.h"
#include "base/http/socket.h"
#include "harness/administration.h"

namespace provost {

std::vector<rest::Route> rest::all_routes() {
  std::vector<rest::Route> routes;
  for (const std::vector<rest::Route>& group : {rest::submission_routes(),
                                                rest::approval_routes(),
                                                rest::capability_routes(),
                                                rest::policy_routes(),
                                                rest::operation_routes(),
                                                rest::attachment_routes(),
                                                rest::record_routes(),
                                                rest::administration_routes(),
                                                rest::secret_routes(),
                                                rest::environment_routes(),
                                                rest::file_routes(),
                                                rest::cdp_routes(),
                                                rest::upload_routes(),
                                                rest::openapi_routes(),
                                                rest::template_routes(),
                                                rest::rerun_routes(),
                                                rest::housekeeping_routes(),
                                                rest::profile_routes(),
                                                rest::provider_routes(),
                                                rest::report_routes(),
                                                rest::template_rollout_routes()}) {
    routes.insert(routes.end(), group.begin(), group.end());
  }
  return routes;
}

class RestServer::Parts {
 public:
  Parts(rest::Backend backend, RestOptions options)
      : backend_(std::move(backend)),
        doors_(std::move(options.doors)),
        server_(
            [this](const http::Request& request) {
              return forwarding_ ? forwarding_->admit(request) : admit(request);
            },
            {.streams_body = [this](const http::Head& head) { return streams_body(head); }}) {
    backend_.request_stop = std::move(options.request_stop);
    server_.add_listener(std::move(options.unix_listener));
    if (options.listen) {
      listen(http::parse_host_port(*options.listen), options.tls);
    }
    if (options.forwarding) {
      forwarding_.emplace(server_, std::move(*options.forwarding),
                          [this](const http::Request& request) { return admit(request); });
    }
  }
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() { server_.wait_for_handlers(); }

  void stop_accepting() {
    server_.stop_accepting();
    if (forwarding_) {
      forwarding_->close();
    }
  }

  http::Server& server() { return server_; }
  const rest::Backend& backend() const { return backend_; }

 private:
  void listen(const http::HostPort& address, const std::optional<tls::CertificateFiles>& files) {
    std::function<void(Descriptor)> unwrap;
    if (files) {
      tls_.emplace(*files, [this](Descriptor plain) { server_.adopt(std::move(plain)); });
      unwrap = [this](Descriptor connection) { tls_->accept(std::move(connection)); };
    }
    http::TcpListener listener = http::listen_on_host(address);
    backend_.url = (files ? "https://" : "http://") + listener.address.text();
    server_.add_listener(std::move(listener.socket), std::move(unwrap));
  }

  Door* door_for(const http::Head& head) const {
    const auto found =
        std::ranges::find_if(doors_, [&](const Door* door) { return door->claims(head); });
    return found == doors_.end() ? nullptr : *found;
  }

  bool streams_body(const http::Head& head) const {
    if (const Door* door = door_for(head)) {
      return door->streams_body(head);
    }
    const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
    return std::ranges::any_of(routes_, [&](const rest::Route& route) {
      return route.streams_body && route.path == path && route.method == head.method;
    });
  }

  http::Handler admit(const http::Request& request) const {
    if (Door* door = door_for(request.head)) {
      return door->admit(request);
    }
    http::Target target = http::parse_target(request.head.target);
    const bool is_public = rest::is_public(routes_, target.segments);
    Identity caller = is_public ? Identity{} : identify(request);
    rest::RouteMatch match = rest::match_route(routes_, request.head.method, target.segments);
    if (is_public && request.head.has_body) {
      throw Error(ErrorKind::invalid, "this route takes no request body");
    }
    rest::Query query(std::move(target.query), match.route->query_keys);
    rest::check_query_types(query, match.route->query_keys);
    return [this, caller = std::move(caller), match = std::move(match),
            query = std::move(query)](http::Exchange& exchange) {
      // A body can be made to take long, and the token may have been revoked meanwhile.
      if (exchange.request().head.has_body && caller.role != Role::owner) {
        identify(exchange.request());
      }
      rest::Call call{backend_, exchange, caller, match.id, query};
      match.route->handle(call);
    };
  }

  Identity identify(const http::Request& request) const {
    return rest::authenticate(request, [this](std::string_view token) {
      return backend_.administration.authenticate(token);
    });
  }

  rest::Backend backend_;
  std::vector<Door*> doors_;
  std::vector<rest::Route> routes_ = rest::all_routes();
  http::Server server_;
  // These hand connections to the server, so they end first.
  std::optional<tls::Acceptor> tls_;
  std::optional<Forwarding> forwarding_;
};

RestServer::RestServer(rest::Backend backend, RestOptions options)
    : parts_(std::make_unique<Parts>(std::move(backend), std::move(options))) {}

RestServer::~RestServer() = default;

void RestServer::run() {
  parts_->server().run();
}

void RestServer::stop_accepting() {
  parts_->stop_accepting();
}

void RestServer::stop() {
  parts_->server().stop();
}

std::optional<std::string> RestServer::url() const {
  return parts_->backend().url;
}

}  // namespace provost
