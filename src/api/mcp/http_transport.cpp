#include "api/mcp/http_transport.h"

#include "api/mcp/methods.h"
#include "base/encoding.h"
#include "base/text.h"

namespace provost::mcp {
namespace {

constexpr std::string_view event_stream_type = "text/event-stream";
constexpr const char* session_field = "Mcp-Session-Id";
constexpr const char* revision_field = "MCP-Protocol-Version";

bool takes_events(const http::Head& head) {
  const std::string accepted = lower_case(head.field("Accept").value_or(""));
  return accepted.find(event_stream_type) != std::string::npos;
}

// A reply is plain JSON, unless something has to be sent before it.
class Reply : public Outlet {
 public:
  explicit Reply(http::Exchange& exchange) : exchange_(exchange) {}

  void notify(const json::object& message) override { write_event(message); }
  // Only a write shows that a TCP connection has been dropped.
  void keep_alive() override { write(":\n\n"); }

  void finish(const json::value& message, int status, http::Fields fields = {}) {
    if (exchange_.has_replied()) {
      write_event(message);
    } else {
      exchange_.reply(status, http::json_type, json::serialize(message) + "\n", std::move(fields));
    }
  }

 private:
  void write_event(const json::value& message) {
    write("event: message\ndata: " + json::serialize(message) + "\n\n");
  }

  void write(std::string_view bytes) {
    exchange_.wait_for(-1, Duration(0));
    if (!takes_events(exchange_.request().head)) {
      return;
    }
    if (!exchange_.has_replied()) {
      exchange_.begin_body(event_stream_type, std::nullopt, {{"X-Accel-Buffering", "no"}});
    }
    exchange_.write(bytes);
  }

  http::Exchange& exchange_;
};

std::optional<std::string> decoded_field(const http::Head& head, std::string_view name) {
  constexpr std::string_view opening = "=?base64?";
  constexpr std::string_view closing = "?=";
  std::optional<std::string> value = head.field(name);
  const std::size_t wrapping = opening.size() + closing.size();
  if (value && value->size() >= wrapping && value->starts_with(opening) &&
      value->ends_with(closing)) {
    return from_base64(value->substr(opening.size(), value->size() - wrapping));
  }
  return value;
}

// Proxies route by these fields, so they must say what the body does.
void require_matching_fields(const http::Head& head, const Message& message) {
  const auto require = [](const std::optional<std::string>& value, const std::string& name,
                          const std::string& expected) {
    if (value != expected) {
      throw RpcError(RpcCode::header_mismatch, "the header " + name + " must be " +
                                                   in_backticks(expected) + ", as in the body");
    }
  };
  require(head.field(revision_field), revision_field,
          std::string(message.stated_revision().as_string()));
  require(head.field("Mcp-Method"), "Mcp-Method", message.method);
  if (message.method == "tools/call") {
    require(decoded_field(head, "Mcp-Name"), "Mcp-Name", text_at(message.params, "name"));
  }
}

std::string session_of(const http::Head& head) {
  const std::optional<std::string> id = head.field(session_field);
  if (!id) {
    throw RpcError(RpcCode::invalid_request,
                   "this needs the header Mcp-Session-Id; `initialize` gives it");
  }
  const std::optional<std::string> revision = head.field(revision_field);
  if (revision && !is_session_revision(*revision)) {
    throw RpcError(RpcCode::invalid_request,
                   "no session can have the revision " + in_backticks(*revision));
  }
  return *id;
}

bool has_code(const json::value& reply, RpcCode code) {
  return member_at(member_at(reply, "error"), "code") == json::value(static_cast<int>(code));
}

void answer_post(http::Exchange& exchange, Client& client, const json::value& messages,
                 const Visitor& visitor, int status_of_unknown_method) {
  Reply reply(exchange);
  Delivery delivery(client, messages);
  const bool may_be_abandoned = delivery.asks("tools/call");
  if (const std::optional<json::value> answer = delivery.answer(reply, visitor.identify)) {
    const int status = has_code(*answer, RpcCode::no_such_method) ? status_of_unknown_method : 200;
    reply.finish(*answer, status);
    return;
  }
  // A request that has been cancelled gets a stream with nothing in it.
  if (may_be_abandoned) {
    reply.keep_alive();
  }
  if (!exchange.has_replied()) {
    exchange.reply(202, http::json_type, "");
  }
}

void start_session(http::Exchange& exchange, HttpClients& clients, const json::value& message,
                   const Visitor& visitor) {
  const std::shared_ptr<Client> client = clients.make(visitor);
  Reply reply(exchange);
  const json::value answer =
      Delivery(*client, message).answer(reply, visitor.identify).value_or(nullptr);
  http::Fields fields;
  if (!client->revision().empty()) {
    fields.push_back({session_field, clients.open_session(visitor, client)});
  }
  reply.finish(answer, 200, std::move(fields));
}

void serve_post(http::Exchange& exchange, HttpClients& clients, const Visitor& visitor,
                const json::value& messages) {
  const http::Head& head = exchange.request().head;
  const Message message = messages.is_array() ? Message() : Message::read(messages);
  if (message.is_request() && message.method == "initialize" && !message.is_stateless()) {
    start_session(exchange, clients, messages, visitor);
    return;
  }
  const std::optional<std::string> revision = head.field(revision_field);
  const bool is_stateless =
      message.is_stateless() ||
      (revision && !is_session_revision(*revision) && !head.field(session_field));
  if (!is_stateless || messages.is_array()) {
    answer_post(exchange, *clients.in_session(visitor, session_of(head)), messages, visitor, 200);
  } else if (message.is_request()) {
    message.require_envelope();
    require_matching_fields(head, message);
    message.require_known_revision();
    if (message.method == "subscriptions/listen" && !takes_events(head)) {
      throw http::Problem(406, "this needs `Accept: text/event-stream`");
    }
    answer_post(exchange, *clients.stateless(visitor), messages, visitor, 404);
  } else {
    // Here a request is cancelled by closing its stream: ids are unique only to one sender.
    exchange.reply(202, http::json_type, "");
  }
}

void serve_announcements(http::Exchange& exchange, HttpClients& clients, const Visitor& visitor) {
  const std::shared_ptr<Client> client =
      clients.in_session(visitor, session_of(exchange.request().head));
  if (!takes_events(exchange.request().head)) {
    throw http::Problem(406, "this needs `Accept: text/event-stream`");
  }
  const Pending pending(*client, nullptr);
  Reply reply(exchange);
  announce_tool_changes(*client, pending, reply, visitor.identify);
}

}  // namespace

void serve_http(http::Exchange& exchange, HttpClients& clients, const Visitor& visitor) {
  const http::Head& head = exchange.request().head;
  json::value id;
  try {
    if (head.method == "POST") {
      const json::value messages = parse_messages(exchange.request().body);
      id = id_in(messages);
      serve_post(exchange, clients, visitor, messages);
    } else if (head.method == "GET" && head.field(session_field)) {
      serve_announcements(exchange, clients, visitor);
    } else if (head.method == "DELETE" && head.field(session_field)) {
      clients.end_session(visitor, session_of(head));
      exchange.reply(200, http::json_type, "");
    } else {
      throw http::Problem(405, "/mcp takes POST, and GET or DELETE with an Mcp-Session-Id")
          .with_field("Allow", "POST, GET, DELETE");
    }
  } catch (const RpcError& error) {
    Reply(exchange).finish(error.as_reply_to(id), 400);
  }
}

}  // namespace provost::mcp
