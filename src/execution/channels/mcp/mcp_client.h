// A short conversation with an MCP server, in whichever revision it speaks: 2026-07-28, where each
// request stands alone, or those from 2025-03-26 to 2025-11-25, with a handshake and a session.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "execution/channels/errand.h"

namespace provost {

struct RpcAnswer {
  bool was_sent = false;
  std::optional<int> status;
  json::value response;  // null if none came
  std::string problem;   // why there is no result
  std::string session_id;

  const json::value& result() const;
  bool has_result() const;
};

bool is_header_name(std::string_view name);

class McpClient {
 public:
  // Agrees on a revision, or throws.
  McpClient(const McpCall& call, Errand& errand);
  McpClient(const McpClient&) = delete;
  McpClient& operator=(const McpClient&) = delete;
  ~McpClient() = default;

  // Calls no tool yet.
  HttpMessage tool_request(const json::object& arguments);

  // Sends the latest request, once. A stream that the server ends early is resumed, which sends
  // nothing again.
  RpcAnswer ask(const HttpMessage& request);

 private:
  // Ends the session, if the server has begun one.
  struct Farewell {
    McpClient& client;
    ~Farewell();
  };

  bool discover();
  void initialize();
  json::value input_schema();
  bool is_stateless() const;
  HttpMessage message(std::string method) const;
  HttpMessage request(const std::string& method, json::object parameters);
  void resume(HttpAnswer latest, RpcAnswer& answer);
  void find_response(const HttpAnswer& reply, RpcAnswer& answer) const;

  const McpCall& call_;
  Errand& errand_;
  std::string revision_;  // empty during the handshake
  std::string session_id_;
  std::int64_t last_id_ = 0;
  Farewell farewell_{*this};
};

}  // namespace provost
