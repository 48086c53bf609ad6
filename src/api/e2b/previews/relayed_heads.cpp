#include "api/e2b/previews/relayed_heads.h"

#include <algorithm>

#include "base/enum_names.h"

namespace provost::e2b {
namespace {

// They describe one connection, or how a body is framed on it.
constexpr auto fields_of_a_hop =
    names("Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "TE", "Trailer",
          "Transfer-Encoding", "Content-Length", "Upgrade", "Expect");
constexpr auto fields_for_the_daemon =
    names("E2B-Traffic-Access-Token", "E2b-Sandbox-Id", "E2b-Sandbox-Port");

bool is_one_of(const http::Field& field, const auto& listed) {
  return std::ranges::any_of(
      listed, [&](std::string_view name) { return http::equal_ignoring_case(field.name, name); });
}

bool has_digits_after(std::string_view text, std::string_view prefix, std::size_t count) {
  for (std::size_t at = text.find(prefix); at != std::string_view::npos;
       at = text.find(prefix, at + 1)) {
    const std::string_view digits = text.substr(at + prefix.size(), count);
    if (digits.size() == count &&
        digits.find_first_not_of("0123456789abcdef.") == std::string_view::npos) {
      return true;
    }
  }
  return false;
}

// By its shape, so that a program inside can have an `Authorization` or `X-API-KEY` of its own. An
// access token is the id of an API key, a dot, and 64 digits.
bool holds_credential(const http::Field& field) {
  return has_digits_after(field.value, "e2b_", 40) ||
         has_digits_after(field.value, "tok_", 28 + 1 + 64);
}

http::Fields end_to_end_fields(const http::Head& head) {
  http::Fields fields = head.fields;
  const http::Head hop{.fields = {{"Connection", head.field("Connection").value_or("")}}};
  std::erase_if(fields, [&](const http::Field& field) {
    return is_one_of(field, fields_of_a_hop) || hop.lists("Connection", field.name);
  });
  return fields;
}

// The parser has seen to it that all which are given agree.
void add_length(const http::Head& head, http::Fields& fields) {
  if (const std::optional<std::string> length = head.field("Content-Length")) {
    fields.push_back({"Content-Length", length->substr(0, length->find(','))});
  }
}

}  // namespace

bool asks_for_upgrade(const http::Head& request) {
  return request.lists("Connection", "upgrade") && request.field("Upgrade") && !request.has_body;
}

bool is_chunked(const http::Head& request) {
  return request.field("Transfer-Encoding").has_value();
}

std::string head_for_sandbox(const http::Head& request,
                             const std::optional<std::string>& masked_host) {
  http::Fields fields = end_to_end_fields(request);
  std::erase_if(fields, [&](const http::Field& field) {
    return is_one_of(field, fields_for_the_daemon) || holds_credential(field) ||
           (masked_host && is_one_of(field, names("Host", "X-Forwarded-Host")));
  });
  if (masked_host) {
    fields.insert(fields.begin(), {"Host", *masked_host});
    fields.push_back({"X-Forwarded-Host", request.field("Host").value_or("")});
  }
  if (is_chunked(request)) {
    fields.push_back({"Transfer-Encoding", "chunked"});
  } else {
    add_length(request, fields);
  }
  if (asks_for_upgrade(request)) {
    fields.push_back({"Connection", "Upgrade"});
    fields.push_back({"Upgrade", request.field("Upgrade").value_or("")});
  } else {
    fields.push_back({"Connection", "close"});
  }
  return http::format_head(request.method + " " + request.target + " HTTP/1.1", fields);
}

std::string head_for_visitor(const http::Head& reply, ReplyFraming framing) {
  http::Fields fields = end_to_end_fields(reply);
  if (reply.status == 101) {
    fields.push_back({"Connection", "Upgrade"});
    fields.push_back({"Upgrade", reply.field("Upgrade").value_or("")});
  } else {
    fields.push_back({"Connection", framing.keeps_connection ? "keep-alive" : "close"});
    if (framing.is_chunked) {
      fields.push_back({"Transfer-Encoding", "chunked"});
    } else {
      add_length(reply, fields);
    }
  }
  return http::format_head("HTTP/1.1 " + std::to_string(reply.status) + " " +
                               std::string(http::reason_phrase(reply.status)),
                           fields);
}

}  // namespace provost::e2b
