// The REST API of a daemon on its Unix socket, as the owner or as a token's holder.
// Safe to use from several threads.
#pragma once

#include <string>
#include <string_view>

#include "base/time.h"
#include "insight/trial/answer.h"

namespace provost::trial {

struct RawReply {
  int status = 0;
  std::string body;

  bool is_success() const { return status >= 200 && status < 300; }
};

struct ApiClient {
  std::string socket;
  std::string token;  // empty for the owner
  Duration patience = std::chrono::minutes(10);
  bool heeds_interruption = true;  // false for cleaning up

  // Any status is a value. A null `body` sends none.
  RawReply request(std::string_view method, const std::string& target,
                   const json::value& body = {}) const;

  // These throw http::Problem unless the status is 2xx.
  std::string bytes(const std::string& target) const;
  Answer send(std::string_view method, const std::string& target,
              const json::value& body = {}) const;
  Answer get(const std::string& target) const { return send("GET", target); }
  Answer post(const std::string& target, const json::object& body = {}) const {
    return send("POST", target, body);
  }

  // Takes a proposal to its observation, which may be a denial or `awaiting_approval`.
  Answer run(const json::object& proposal) const { return post("/v1/operations", proposal); }
};

// The action that runs a script under `sh`.
json::object shell_action(std::string_view script);

}  // namespace provost::trial
