#include "execution/channels/http/http_channel.h"

#include <algorithm>

namespace provost {
namespace {

Delivery delivery_after(int status) {
  if (status / 100 == 2) {
    return Delivery::succeeded;
  }
  // 408 and 499 come from proxies too, which may have passed the request on.
  const bool is_refusal = (status / 100 == 4 && status != 408 && status != 499) || status == 301 ||
                          status == 307 || status == 308;
  return is_refusal ? Delivery::refused : Delivery::unknown;
}

}  // namespace

HttpMessage message_for(const HttpCall& call) {
  HttpMessage message{call.method.empty() ? "GET" : call.method,
                      call.url,
                      {},
                      call.body.value_or(call.json.text),
                      call.secret};
  for (const auto& [name, value] : call.headers) {
    message.fields.push_back({name, value});
  }
  const auto add_unless_given = [&](std::string name, std::string_view value) {
    if (std::ranges::none_of(message.fields, [&](const http::Field& field) {
          return http::equal_ignoring_case(field.name, name);
        })) {
      message.fields.push_back({std::move(name), std::string(value)});
    }
  };
  add_unless_given("User-Agent", "provost");
  add_unless_given("Accept", "application/json, */*;q=0.5");
  if (!call.json.empty()) {
    add_unless_given("Content-Type", http::json_type);
  }
  if (!call.form.empty()) {
    http::Fields members;
    for (const auto& [name, value] : call.form) {
      members.push_back({name, value});
    }
    message.body = http::with_query("", members).substr(1);
    add_unless_given("Content-Type", "application/x-www-form-urlencoded");
  }
  return message;
}

ChannelReply reply_from(HttpAnswer answer) {
  if (!answer.head) {
    return {answer.was_sent ? Delivery::unknown : Delivery::not_sent, std::move(answer.problem)};
  }
  const int status = answer.head->status;
  ChannelReply reply{.delivery = delivery_after(status),
                     .status = status,
                     .output = std::move(answer.body),
                     .is_cut = answer.is_cut};
  if (reply.delivery != Delivery::succeeded) {
    reply.problem = "the server answered " + std::to_string(status);
  }
  return reply;
}

}  // namespace provost
