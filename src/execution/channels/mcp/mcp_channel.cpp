#include "execution/channels/mcp/mcp_channel.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "execution/channels/mcp/mcp_client.h"
#include "execution/channels/mcp/members.h"
#include "execution/channels/sample_address.h"
#include "execution/channels/waiting.h"

namespace provost {
namespace {

// The server could not parse the request, or knows no such method or revision, or found the headers
// at odds with the body. It says all that before a tool runs.
constexpr std::array<std::int64_t, 5> rejection_codes{-32700, -32600, -32601, -32020, -32022};
// These may come with status 400 though the tool has begun: "invalid params", which servers also
// say of a tool's own result, and a missing capability of the client.
constexpr std::array<std::int64_t, 2> late_codes{-32602, -32021};

void check_mcp_call(const McpCall& call, const std::string& url) {
  if (!http::parse_web_url(url).user_info.empty()) {
    throw Error(ErrorKind::invalid, "`url` may hold no user or password; name a `secret`");
  }
  if (call.tool.empty() || !is_utf8(call.tool)) {
    throw Error(ErrorKind::invalid, "`tool` must name a tool");
  }
  for (const auto& [name, value] : call.headers) {
    const std::string lower = lower_case(name);
    if (lower.starts_with("mcp-") || lower.starts_with("content-") || lower == "accept" ||
        lower == "host" || lower == "last-event-id" || lower == "transfer-encoding") {
      throw Error(ErrorKind::invalid, "the channel sets the header " + in_backticks(name));
    }
    if (!is_header_name(name) || printable(value) != value) {
      throw Error(ErrorKind::invalid, "the header " + in_backticks(name) + " is malformed");
    }
  }
}

json::object arguments_of(const McpCall& call) {
  json::value arguments =
      call.arguments.empty() ? json::value() : parse_json(call.arguments.text, "`arguments`");
  if (!arguments.is_null() && !arguments.is_object()) {
    throw Error(ErrorKind::invalid, "`arguments` must be an object");
  }
  return arguments.is_null() ? json::object() : std::move(arguments.get_object());
}

std::string text_of_content(const json::value& result) {
  std::vector<std::string> parts;
  for (const json::value& block : items_at(result, "content")) {
    const std::string type = text_at(block, "type");
    const json::value& holder = type == "resource" ? member_at(block, "resource") : block;
    if (member_at(holder, "text").is_string()) {
      parts.push_back(text_at(holder, "text"));
    } else {
      const std::string uri = text_at(holder, "uri");
      const std::vector words{type, uri.empty() ? text_at(holder, "mimeType") : uri};
      parts.push_back(std::string("[").append(join(words, " ")).append("]"));
    }
  }
  return join(parts, "\n");
}

ChannelReply reply_of_result(const json::value& result, const Errand& errand) {
  const std::string kind = text_at(result, "resultType");
  if (kind == "input_required") {
    return {Delivery::failed, "the tool asks for more input, which a call cannot give"};
  }
  if (!kind.empty() && kind != "complete") {
    return {Delivery::unknown,
            "the tool has not finished: its result is a " + in_backticks(errand.masked(kind))};
  }
  const std::string text = text_of_content(result);
  const json::value& structured = member_at(result, "structuredContent");
  const std::string output = structured.is_null() ? text : pretty_json(structured);
  ChannelReply reply{.delivery = Delivery::succeeded,
                     .output = std::string(utf8_prefix(output, largest_channel_output)),
                     .is_cut = output.size() > largest_channel_output};
  if (reply.is_cut) {
    reply.output = errand.masked_beginning(reply.output);
  }
  if (member_at(result, "isError") == json::value(true)) {
    reply.delivery = Delivery::failed;
    reply.problem = "the tool reports an error: " + printable(abbreviate(errand.masked(text), 300));
  }
  return reply;
}

Delivery delivery_without_result(const RpcAnswer& answer) {
  if (!answer.was_sent) {
    return Delivery::not_sent;
  }
  const int status = answer.status.value_or(0);
  const json::value& error = member_at(answer.response, "error");
  const std::int64_t* code = member_at(error, "code").if_int64();
  // A proxy sends 408 and 499 also when it has passed the request on.
  if (status / 100 == 4 && status != 408 && status != 499) {
    const bool may_have_run = code != nullptr && std::ranges::count(late_codes, *code) > 0;
    return may_have_run ? Delivery::failed : Delivery::refused;
  }
  if (status >= 300 || code == nullptr) {
    return Delivery::unknown;
  }
  return std::ranges::count(rejection_codes, *code) > 0 ? Delivery::refused : Delivery::failed;
}

}  // namespace

ChannelReply run_mcp(const McpCall& call, Errand& errand) {
  Delivery if_thrown = Delivery::not_sent;
  try {
    check_mcp_call(call, call.url);
    const json::object arguments = arguments_of(call);
    McpClient client(call, errand);
    const HttpMessage request = client.tool_request(arguments);
    give_up_if_due(errand);
    if_thrown = Delivery::unknown;
    const RpcAnswer answer = client.ask(request);
    ChannelReply reply = answer.has_result()
                             ? reply_of_result(answer.result(), errand)
                             : ChannelReply{delivery_without_result(answer), answer.problem};
    reply.status = answer.status;
    return reply;
  } catch (const std::exception& error) {
    return {.delivery = if_thrown, .problem = printable(error.what())};
  }
}

void validate_mcp_call(const McpCall& call) {
  check_mcp_call(call, sample_address(call.url));
  // One placeholder may stand for all the arguments.
  if (!call.arguments.text.starts_with("\"{")) {
    arguments_of(call);
  }
}

}  // namespace provost
