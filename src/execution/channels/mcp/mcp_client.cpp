#include "execution/channels/mcp/mcp_client.h"

#include <algorithm>
#include <array>
#include <thread>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"
#include "base/version.h"
#include "execution/channels/mcp/event_stream.h"
#include "execution/channels/mcp/members.h"
#include "execution/channels/waiting.h"

namespace provost {
namespace {

constexpr const char* stateless_revision = "2026-07-28";
constexpr std::array session_revisions{"2025-11-25", "2025-06-18", "2025-03-26"};
constexpr std::string_view event_stream_type = "text/event-stream";
constexpr int most_tool_pages = 100;
constexpr Duration usual_retry(1000);

json::object client_info() {
  return {{"name", "provost"}, {"version", version()}};
}

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

std::string header_value(const std::string& text) {
  const bool is_safe =
      !text.empty() && is_plain_ascii(text) && trim(text) == text && !text.starts_with("=?");
  return is_safe ? text : "=?base64?" + to_base64(text) + "?=";
}

// A schema may ask for arguments to be repeated in headers, so that proxies can route by them.
void add_argument_headers(const json::value& schema, const json::value& value,
                          http::Fields& fields) {
  const std::string name = text_at(schema, "x-mcp-header");
  if (is_header_name(name) && value.is_primitive() && !value.is_null()) {
    const std::string text =
        value.is_string() ? std::string(value.get_string()) : canonical_json(value);
    fields.push_back({"Mcp-Param-" + name, header_value(text)});
  }
  if (const json::object* properties = member_at(schema, "properties").if_object()) {
    for (const auto& property : *properties) {
      add_argument_headers(property.value(), member_at(value, property.key()), fields);
    }
  }
}

bool is_event_stream(const HttpAnswer& reply) {
  return reply.head &&
         lower_case(reply.head->field("Content-Type").value_or("")).starts_with(event_stream_type);
}

std::string problem_of(const HttpAnswer& reply, const RpcAnswer& answer, const Errand& errand) {
  const json::value& error = member_at(answer.response, "error");
  if (error.is_object()) {
    return "the server answered with the error " +
           abbreviate(errand.masked(json::serialize(member_at(error, "code"))), 20) + ": " +
           printable(abbreviate(errand.masked(text_at(error, "message")), 300));
  }
  if (!reply.head) {
    return printable(reply.problem);
  }
  if (reply.head->status / 100 != 2) {
    return "the server answered with status " + std::to_string(reply.head->status);
  }
  if (reply.is_cut) {
    return "the answer is larger than " + format_size(largest_channel_output);
  }
  return answer.problem.empty() ? "the answer holds no result" : answer.problem;
}

}  // namespace

const json::value& RpcAnswer::result() const {
  return member_at(response, "result");
}

bool RpcAnswer::has_result() const {
  return result().is_object() && status.value_or(200) / 100 == 2;
}

bool is_header_name(std::string_view name) {
  return !name.empty() &&
         lower_case(name).find_first_not_of(
             "abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~") == std::string::npos;
}

McpClient::McpClient(const McpCall& call, Errand& errand) : call_(call), errand_(errand) {
  if (!discover()) {
    initialize();
  }
}

McpClient::Farewell::~Farewell() {
  if (!client.session_id_.empty()) {
    client.errand_.exchange(client.message("DELETE"));
  }
}

bool McpClient::is_stateless() const {
  return revision_ == stateless_revision;
}

// A server of an earlier revision answers this with one error or another.
bool McpClient::discover() {
  revision_ = stateless_revision;
  const RpcAnswer answer = ask(request("server/discover", {}));
  if (!answer.status && answer.response.is_null()) {
    throw Error("cannot reach the MCP server: " + answer.problem);
  }
  const auto offered = items_at(answer.result(), "supportedVersions");
  return answer.has_result() && std::ranges::count(offered, json::value(stateless_revision)) > 0;
}

void McpClient::initialize() {
  revision_.clear();
  const RpcAnswer answer = ask(request("initialize", {{"protocolVersion", session_revisions[0]},
                                                      {"capabilities", json::object()},
                                                      {"clientInfo", client_info()}}));
  if (!answer.has_result()) {
    throw Error("the MCP handshake failed: " + answer.problem);
  }
  if (!is_plain_ascii(answer.session_id)) {
    throw Error("the MCP handshake failed: the session's id is malformed");
  }
  session_id_ = answer.session_id;
  const std::string revision = text_at(answer.result(), "protocolVersion");
  if (std::ranges::find(session_revisions, revision) == session_revisions.end()) {
    throw Error("the MCP server speaks the unsupported revision " +
                in_backticks(errand_.masked(revision)));
  }
  revision_ = revision;

  HttpMessage notice = message("POST");
  notice.body = R"({"jsonrpc":"2.0","method":"notifications/initialized"})";
  const HttpAnswer reply = errand_.exchange(notice);
  if (!reply.head || reply.head->status / 100 != 2) {
    throw Error("the MCP handshake failed: " + problem_of(reply, {}, errand_));
  }
}

// Null if the server does not list the tool. It is for the server to refuse the call.
json::value McpClient::input_schema() {
  json::object parameters;
  for (int page = 0; page < most_tool_pages; ++page) {
    const RpcAnswer answer = ask(request("tools/list", parameters));
    for (const json::value& tool : items_at(answer.result(), "tools")) {
      if (text_at(tool, "name") == call_.tool) {
        return member_at(tool, "inputSchema");
      }
    }
    if (!member_at(answer.result(), "nextCursor").is_string()) {
      break;
    }
    parameters["cursor"] = text_at(answer.result(), "nextCursor");
  }
  return nullptr;
}

HttpMessage McpClient::tool_request(const json::object& arguments) {
  const json::value schema = is_stateless() && !arguments.empty() ? input_schema() : json::value();
  HttpMessage made = request("tools/call", {{"name", call_.tool}, {"arguments", arguments}});
  if (is_stateless()) {
    made.fields.push_back({"Mcp-Name", header_value(call_.tool)});
    add_argument_headers(schema, arguments, made.fields);
  }
  return made;
}

HttpMessage McpClient::message(std::string method) const {
  HttpMessage made{.method = std::move(method), .url = call_.url, .secret = call_.secret};
  for (const auto& [name, value] : call_.headers) {
    made.fields.push_back({name, value});
  }
  made.fields.push_back({"Accept", "application/json, text/event-stream"});
  if (made.method == "POST") {
    made.fields.push_back({"Content-Type", std::string(http::json_type)});
  }
  if (!revision_.empty()) {
    made.fields.push_back({"MCP-Protocol-Version", revision_});
  }
  if (!session_id_.empty()) {
    made.fields.push_back({"Mcp-Session-Id", session_id_});
  }
  return made;
}

HttpMessage McpClient::request(const std::string& method, json::object parameters) {
  give_up_if_due(errand_);
  HttpMessage made = message("POST");
  if (is_stateless()) {
    made.fields.push_back({"Mcp-Method", method});
    parameters["_meta"] =
        json::object{{"io.modelcontextprotocol/protocolVersion", revision_},
                     {"io.modelcontextprotocol/clientCapabilities", json::object()},
                     {"io.modelcontextprotocol/clientInfo", client_info()}};
  }
  made.body = canonical_json(json::object{{"jsonrpc", "2.0"},
                                          {"id", ++last_id_},
                                          {"method", method},
                                          {"params", std::move(parameters)}});
  return made;
}

// A stream also carries notifications, and requests of the server that have ids of their own.
void McpClient::find_response(const HttpAnswer& reply, RpcAnswer& answer) const {
  const bool is_stream = is_event_stream(reply) || !reply.head;
  for (const std::string& text :
       is_stream ? parse_event_stream(reply.body).messages : std::vector{reply.body}) {
    try {
      json::value found = parse_json(text, "the answer");
      const json::value& id = member_at(found, "id");
      const bool is_rejection = !is_stream && id.is_null() && member_at(found, "error").is_object();
      if (is_rejection || (id == json::value(last_id_) && member_at(found, "method").is_null())) {
        answer.response = std::move(found);
        break;
      }
    } catch (const Error&) {
      // The parser's own words may quote a part of a secret.
      answer.problem = "the answer is not valid JSON";
    }
  }
  answer.problem = answer.has_result() ? "" : problem_of(reply, answer, errand_);
}

RpcAnswer McpClient::ask(const HttpMessage& request) {
  HttpAnswer reply = errand_.exchange(request);
  RpcAnswer answer{.was_sent = reply.was_sent || reply.head.has_value()};
  if (reply.head) {
    answer.status = reply.head->status;
    answer.session_id = reply.head->field("Mcp-Session-Id").value_or("");
  }
  find_response(reply, answer);
  if (!is_stateless()) {
    resume(std::move(reply), answer);
  }
  return answer;
}

void McpClient::resume(HttpAnswer latest, RpcAnswer& answer) {
  std::string last_id;
  Duration retry = usual_retry;
  while (answer.response.is_null() && is_event_stream(latest) && latest.head->status == 200 &&
         !latest.is_cut) {
    const EventStream stream = parse_event_stream(latest.body);
    last_id = stream.last_id.empty() ? last_id : stream.last_id;
    retry = stream.retry.value_or(retry);
    if (last_id.empty() || !is_plain_ascii(last_id)) {
      return;
    }
    const auto until = std::chrono::steady_clock::now() + retry;
    do {
      std::this_thread::sleep_for(waiting_spell);
      give_up_if_due(errand_);
    } while (std::chrono::steady_clock::now() < until);
    HttpMessage again = message("GET");
    again.fields.push_back({"Last-Event-ID", last_id});
    latest = errand_.exchange(again);
    // An error about this request says nothing about the tool.
    if (latest.head && !is_event_stream(latest)) {
      answer.problem = "the answer's stream ended early, and could not be resumed";
      return;
    }
    find_response(latest, answer);
  }
}

}  // namespace provost
