// The CLI's side of the REST API. A reply that reports a problem is thrown as an Error.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/http/client.h"
#include "contract/operation.h"

namespace provost::cli {

// Whether PROVOST_URL or PROVOST_TOKEN is set. Only the owner may name host paths.
bool is_token_holder();

// As in "/v1/operations/ID/receipt", with the id escaped.
std::string operation_path(std::string_view operation_id, std::string_view below = {});
std::string artifact_path(std::string_view artifact_id, std::string_view below = {});
// `environment` is an id or a name.
std::string environment_path(std::string_view environment, std::string_view below = {});

// Speaks to PROVOST_URL, or else to this home's daemon, which it starts if need be.
class Client {
 public:
  using Sink = std::function<void(std::string_view)>;

  // Reads the environment, and connects to nothing yet.
  Client();

  bool is_remote() const { return remote_.has_value(); }

  // Connects without starting a daemon. False if none listens.
  bool reach_running_daemon();

  // Each returns the body of the reply.
  std::string get(const std::string& target);
  std::string post(const std::string& target, std::string_view json = {});
  std::string put(const std::string& target, std::string_view json);
  std::string patch(const std::string& target, std::string_view json);
  std::string remove(const std::string& target);

  // These hand over the body as it arrives.
  void post(const std::string& target, std::string_view json, const Sink& sink);
  void download(const std::string& target, const Sink& sink);

  // Posts what `write` hands to its sink, without holding it.
  std::string post_stream(const std::string& target, std::string_view type,
                          std::function<void(const Sink&)> write);

  // Posts with a request to change protocol. Throws http::ConnectionLost if no answer came.
  http::Tunnel upgrade(const std::string& target, std::string_view json, std::string_view protocol);

  // Only sends the request. The reply is to be read from the socket.
  Descriptor begin_get(const std::string& target, http::Fields fields);
  // The same for any method. A body needs its Content-Length among the fields.
  Descriptor begin(http::OutgoingRequest request);

  Operation operation(const std::string& operation_id);

  // Writes the content to `file`, and throws at the end if it does not have the artifact's hash.
  void fetch(const Artifact& artifact, int file);
  void fetch(const Artifact& artifact, const Sink& sink);

 private:
  http::Call start(http::OutgoingRequest request);
  void address(http::OutgoingRequest& request) const;
  Descriptor connect();

  std::optional<http::ServerUrl> remote_;
  std::optional<std::string> token_;
  Descriptor spare_connection_;
};

}  // namespace provost::cli
