// The routes of the E2B API.
#pragma once

#include <string_view>
#include <vector>

#include "api/e2b/call.h"

namespace provost::e2b {

// `{"code": STATUS, "message": ...}`, with 502 for a sandbox that is away.
http::Problem as_api_error(const std::exception& error);

struct Route {
  std::string_view method;
  std::string_view path;  // a segment `{}` stands for any; the first route that fits is taken
  void (*handle)(Call&) = nullptr;
  Caller (*identify)(const Arrival&) = by_api_key;
  // How a failure is told. The problem's members `code` and `message` are sent.
  http::Problem (*explain)(const std::exception&) = as_api_error;
  bool streams_body = false;  // the handler reads the body as it arrives, and limits it
};

std::vector<Route> filesystem_routes();
std::vector<Route> process_routes();
std::vector<Route> transfer_routes();
std::vector<Route> interpreter_routes();
std::vector<Route> build_routes();
std::vector<Route> sandbox_routes();
std::vector<Route> secret_routes();
std::vector<Route> snapshot_routes();
std::vector<Route> template_routes();
std::vector<Route> volume_routes();

}  // namespace provost::e2b
