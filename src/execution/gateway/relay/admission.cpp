#include "execution/gateway/relay/admission.h"

#include <algorithm>

#include "execution/gateway/relay/header_fields.h"
#include "execution/gateway/relay/reply_mask.h"

namespace provost {
namespace {

bool is_writable(const HttpRequest& request) {
  const auto ends_target = [](unsigned char byte) { return byte <= ' '; };
  const auto ends_line = [](char byte) { return byte == '\r' || byte == '\n' || byte == '\0'; };
  return std::ranges::none_of(request.target, ends_target) &&
         std::ranges::none_of(request.fields, [&](const http::Field& field) {
           return std::ranges::any_of(field.name, ends_line) ||
                  std::ranges::any_of(field.value, ends_line);
         });
}

}  // namespace

std::optional<HttpRefusal> admit_request(HttpGuard& guard, HttpRequest& request) {
  if (http::equal_ignoring_case(request.method, "CONNECT")) {
    return note_refusal(guard, 405, "CONNECT is not relayed; connect to the destination directly");
  }
  if (std::optional<HttpRefusal> refusal = guard.admit(request)) {
    return refusal;
  }
  if (!is_writable(request)) {
    return note_refusal(guard, 400,
                        "a value that was put into the request holds a line break or another byte "
                        "that HTTP does not allow there");
  }
  if (guard.secrets()) {
    ask_for_readable_reply(request.fields);
  }
  return std::nullopt;
}

void restrict_request_trailers(http::Fields& trailers) {
  for (const char* name :
       {"Host", "Content-Length", "Transfer-Encoding", "Trailer", "Connection", "Upgrade"}) {
    remove_field(trailers, name);
  }
}

HttpRefusal note_refusal(HttpGuard& guard, int status, const std::string& reason) {
  status < 500 ? guard.note_bad_request(reason) : guard.note_failure(reason);
  return {.status = status, .text = "provost: " + reason + "\n"};
}

std::string head_too_large(std::string_view message) {
  return std::string(message) + " has header fields of more than " +
         format_size(largest_relayed_head);
}

std::string withholding_reason(const std::exception& fault) {
  return std::string("the server's reply cannot be searched for secrets and is withheld: ") +
         fault.what();
}

http::Fields refusal_fields(const HttpRefusal& refusal) {
  http::Fields fields = refusal.fields;
  if (fields.empty()) {
    fields.push_back({"content-type", "text/plain; charset=utf-8"});
  }
  fields.push_back({"content-length", std::to_string(refusal.text.size())});
  return fields;
}

}  // namespace provost
