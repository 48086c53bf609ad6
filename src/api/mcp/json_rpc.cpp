#include "api/mcp/json_rpc.h"

#include <algorithm>

#include "base/text.h"

namespace provost::mcp {
namespace {

constexpr std::string_view revision_key = "io.modelcontextprotocol/protocolVersion";
constexpr std::string_view abilities_key = "io.modelcontextprotocol/clientCapabilities";
constexpr std::size_t longest_id = 1024;

}  // namespace

bool is_session_revision(std::string_view revision) {
  return std::ranges::count(session_revisions, revision) > 0;
}

bool has_batches(std::string_view revision) {
  return revision == "2025-03-26" || revision == "2024-11-05";
}

RpcError RpcError::unsupported(const std::string& revision) {
  RpcError error(RpcCode::unsupported_revision,
                 "the revision " + in_backticks(revision) + " is not served; use " +
                     std::string(stateless_revision) + ", or `initialize` for an earlier one");
  error.requested_revision_ = abbreviate(revision, 80);
  return error;
}

json::object RpcError::as_reply_to(const json::value& id) const {
  json::object error{{"code", static_cast<int>(code_)}, {"message", to_utf8(what())}};
  if (requested_revision_) {
    error["data"] = json::object{{"supported", json::array(1, json::value(stateless_revision))},
                                 {"requested", *requested_revision_}};
  }
  return {{"jsonrpc", "2.0"}, {"id", id}, {"error", std::move(error)}};
}

json::value parse_messages(std::string_view text) {
  try {
    return parse_json(text, "the message");
  } catch (const Error& error) {
    throw RpcError(RpcCode::parse_error, error.what());
  }
}

json::value id_in(const json::value& message) {
  const json::value& id = member_at(message, "id");
  const bool is_good =
      id.is_int64() || id.is_uint64() || (id.is_string() && id.get_string().size() <= longest_id);
  return is_good ? id : json::value();
}

Message Message::read(const json::value& value) {
  if (text_at(value, "jsonrpc") != "2.0") {
    throw RpcError(RpcCode::invalid_request, R"(a message is an object with "jsonrpc": "2.0")");
  }
  const json::object& members = value.get_object();
  if (!members.contains("method") && (members.contains("result") || members.contains("error"))) {
    return {};
  }
  Message message;
  message.id = id_in(value);
  message.method = text_at(value, "method");
  message.params = member_at(value, "params");
  if (message.method.empty()) {
    throw RpcError(RpcCode::invalid_request, "the message has no `method`");
  }
  if (members.contains("id") && message.id.is_null()) {
    throw RpcError(RpcCode::invalid_request,
                   "`id` must be an integer, or a string of up to 1,024 bytes");
  }
  if (!message.params.is_null() && !message.params.is_object()) {
    throw RpcError(RpcCode::invalid_request, "`params` must be an object");
  }
  return message;
}

const json::value& Message::meta(std::string_view key) const {
  return member_at(member_at(params, "_meta"), key);
}

const json::value& Message::stated_revision() const {
  return meta(revision_key);
}

bool Message::is_stateless() const {
  return !stated_revision().is_null() || method == "server/discover";
}

void Message::require_envelope() const {
  if (!stated_revision().is_string() || !meta(abilities_key).is_object()) {
    throw RpcError(RpcCode::invalid_params, "`params._meta` needs " + std::string(revision_key) +
                                                " and " + std::string(abilities_key));
  }
}

void Message::require_known_revision() const {
  if (const std::string revision(stated_revision().as_string()); revision != stateless_revision) {
    throw RpcError::unsupported(revision);
  }
}

json::object notification(std::string_view method, json::object params) {
  return {{"jsonrpc", "2.0"}, {"method", method}, {"params", std::move(params)}};
}

}  // namespace provost::mcp
