#include "cli/client.h"

#include <utility>

#include "base/hash.h"
#include "base/home.h"
#include "base/http/problem.h"
#include "base/http/server.h"
#include "base/http/socket.h"
#include "base/text.h"
#include "base/tls/connector.h"
#include "base/tls/library.h"
#include "base/unix_socket.h"
#include "cli/daemon_start.h"
#include "contract/json.h"

namespace provost::cli {
namespace {

std::optional<http::ServerUrl> url_from_environment() {
  const std::optional<std::string> url = environment_variable("PROVOST_URL");
  try {
    return url ? std::optional(http::parse_server_url(*url)) : std::nullopt;
  } catch (const Error& error) {
    throw Error(error.kind(), std::string("PROVOST_URL: ") + error.what());
  }
}

// Made at the first use, so that no other command pays for OpenSSL's start. A stream outlives the
// Client that opened it, so this lasts until the program ends.
tls::Connector& tls_connector() {
  tls::start_without_config();
  static tls::Connector connector(environment_variable("PROVOST_CA_FILE"));
  return connector;
}

Descriptor connect_securely(const http::HostPort& server) {
  try {
    return tls_connector().connect(server);
  } catch (const SystemError&) {
    throw;
  } catch (const Error& error) {
    const std::string message = error.what();
    const bool is_untrusted = message.find("issuer") != std::string::npos ||
                              message.find("self-signed") != std::string::npos;
    throw Error(error.kind(),
                is_untrusted ? message + "; PROVOST_CA_FILE names an authority to trust" : message);
  }
}

}  // namespace

bool is_token_holder() {
  return environment_variable("PROVOST_URL") || environment_variable("PROVOST_TOKEN");
}

std::string operation_path(std::string_view operation_id, std::string_view below) {
  return ("/v1/operations/" + http::percent_encode(operation_id)).append(below);
}

std::string artifact_path(std::string_view artifact_id, std::string_view below) {
  return ("/v1/artifacts/" + http::percent_encode(artifact_id)).append(below);
}

std::string environment_path(std::string_view environment, std::string_view below) {
  return ("/v1/environments/" + http::percent_encode(environment)).append(below);
}

Client::Client() : remote_(url_from_environment()), token_(environment_variable("PROVOST_TOKEN")) {}

bool Client::reach_running_daemon() {
  try {
    spare_connection_ = remote_ ? connect() : connect_to_path(Home::locate().socket());
  } catch (const SystemError& error) {
    if (error.code() != ECONNREFUSED) {
      throw;
    }
  }
  return static_cast<bool>(spare_connection_);
}

std::string Client::get(const std::string& target) {
  return start({.method = "GET", .target = target}).body();
}

std::string Client::post(const std::string& target, std::string_view json) {
  return start({.method = "POST", .target = target, .body = json}).body();
}

std::string Client::put(const std::string& target, std::string_view json) {
  return start({.method = "PUT", .target = target, .body = json}).body();
}

std::string Client::patch(const std::string& target, std::string_view json) {
  return start({.method = "PATCH", .target = target, .body = json}).body();
}

std::string Client::remove(const std::string& target) {
  return start({.method = "DELETE", .target = target}).body();
}

void Client::post(const std::string& target, std::string_view json, const Sink& sink) {
  start({.method = "POST", .target = target, .body = json}).read_body(sink);
}

void Client::download(const std::string& target, const Sink& sink) {
  start({.method = "GET", .target = target}).read_body(sink);
}

std::string Client::post_stream(const std::string& target, std::string_view type,
                                std::function<void(const Sink&)> write) {
  return start({.method = "POST",
                .target = target,
                .fields = {{"Content-Type", std::string(type)}},
                .write_body = std::move(write)})
      .body();
}

http::Tunnel Client::upgrade(const std::string& target, std::string_view json,
                             std::string_view protocol) {
  const http::Fields fields{{"Connection", "Upgrade"}, {"Upgrade", std::string(protocol)}};
  http::Call call = start({"POST", target, fields, json});
  if (call.head().status != 101) {
    throw http::ConnectionLost("the server did not switch to " + std::string(protocol) +
                               "; a proxy on the way must pass the Upgrade header on");
  }
  return call.take_over();
}

Descriptor Client::begin_get(const std::string& target, http::Fields fields) {
  return begin({"GET", target, std::move(fields)});
}

Descriptor Client::begin(http::OutgoingRequest request) {
  address(request);
  Descriptor socket = connect();
  const std::string first_line = std::string(request.method) + " " + request.target + " HTTP/1.1";
  http::send_all(socket.get(), http::format_head(first_line, request.fields).append(request.body));
  return socket;
}

Operation Client::operation(const std::string& operation_id) {
  return from_json_text<Operation>(get(operation_path(operation_id)), "the daemon's reply");
}

void Client::fetch(const Artifact& artifact, int file) {
  fetch(artifact, [&](std::string_view bytes) { write_all(file, bytes); });
}

void Client::fetch(const Artifact& artifact, const Sink& sink) {
  Sha256 received;
  download(artifact_path(artifact.artifact_id, "/content"), [&](std::string_view bytes) {
    received.update(bytes);
    sink(bytes);
  });
  if (received.hash() != artifact.content_hash) {
    throw Error("the bytes received for " + artifact.artifact_id + " do not have its hash");
  }
}

http::Call Client::start(http::OutgoingRequest request) {
  if (request.body.size() > http::largest_request_body) {
    throw Error(ErrorKind::too_large, "the request is larger than the limit of " +
                                          format_size(http::largest_request_body));
  }
  address(request);
  if (!request.body.empty()) {
    request.fields.push_back({"Content-Type", std::string(http::json_type)});
  }
  http::Call call(connect(), std::move(request));
  if (const int status = call.head().status; status >= 300) {
    throw http::Problem::parse(status, call.body());
  }
  return call;
}

void Client::address(http::OutgoingRequest& request) const {
  request.target.insert(0, remote_ ? remote_->path_prefix : "");
  request.fields.push_back({"Host", remote_ ? remote_->address.text() : "localhost"});
  if (token_) {
    request.fields.push_back({"Authorization", "Bearer " + std::string(trim(*token_))});
  }
}

Descriptor Client::connect() {
  if (spare_connection_) {
    return std::exchange(spare_connection_, {});
  }
  if (remote_ && remote_->is_https) {
    return connect_securely(remote_->address);
  }
  return remote_ ? http::connect_to_host(remote_->address) : connect_or_start(Home::locate());
}

}  // namespace provost::cli
