// JSON-RPC as the revisions of MCP use it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/enum_names.h"
#include "base/error.h"
#include "base/json.h"
#include "execution/channels/mcp/members.h"

namespace provost::mcp {

// Each of its requests says who asks, and there is no `initialize`.
inline constexpr std::string_view stateless_revision = "2026-07-28";
// Those that start with `initialize`, the newest first.
inline constexpr auto session_revisions =
    names("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05");

bool is_session_revision(std::string_view revision);
bool has_batches(std::string_view revision);

enum class RpcCode : std::int16_t {
  parse_error = -32700,
  invalid_request = -32600,
  no_such_method = -32601,
  invalid_params = -32602,
  internal = -32603,
  header_mismatch = -32020,
  unsupported_revision = -32022,
};

class RpcError : public Error {
 public:
  RpcError(RpcCode code, const std::string& message) : Error(message), code_(code) {}
  static RpcError unsupported(const std::string& revision);

  RpcCode code() const { return code_; }
  json::object as_reply_to(const json::value& id) const;

 private:
  RpcCode code_;
  std::optional<std::string> requested_revision_;
};

// Throws an RpcError.
json::value parse_messages(std::string_view text);

// Null unless it has one of a type that MCP allows.
json::value id_in(const json::value& message);

// A request or a notification. This server asks nothing, so a response has an empty method.
struct Message {
  json::value id;  // null for a notification
  std::string method;
  json::value params;

  // Throws an RpcError.
  static Message read(const json::value& value);

  bool is_request() const { return !id.is_null() && !method.empty(); }
  const json::value& meta(std::string_view key) const;
  const json::value& stated_revision() const;
  // Whether it is meant as a request of the stateless revision, or of a later one.
  bool is_stateless() const;
  // Both throw an RpcError, for a stateless request that lacks what each must have.
  void require_envelope() const;
  void require_known_revision() const;
};

json::object notification(std::string_view method, json::object params);

}  // namespace provost::mcp
