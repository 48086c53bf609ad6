#include "insight/trial/api_client.h"

#include <array>

#include "base/http/parser.h"
#include "base/http/problem.h"
#include "base/http/socket.h"
#include "base/units.h"
#include "base/unix_socket.h"
#include "insight/trial/patience.h"

namespace provost::trial {
namespace {

std::string body_of_success(RawReply reply) {
  if (!reply.is_success()) {
    throw http::Problem::parse(reply.status, reply.body);
  }
  return std::move(reply.body);
}

}  // namespace

// Not an http::Call, whose wait for the reply nothing can break off.
RawReply ApiClient::request(std::string_view method, const std::string& target,
                            const json::value& body) const {
  const std::string asked = std::string(method) + " " + target;
  const Descriptor connection = connect_to_path(socket);
  if (!connection) {
    throw Error(ErrorKind::unavailable, "the throwaway daemon is not there to answer " + asked);
  }
  const std::string text = body.is_null() ? "" : json::serialize(body);
  http::Fields fields{{"Host", "localhost"}, {"Content-Length", std::to_string(text.size())}};
  if (!text.empty()) {
    fields.push_back({"Content-Type", std::string(http::json_type)});
  }
  if (!token.empty()) {
    fields.push_back({"Authorization", "Bearer " + token});
  }
  http::send_all(connection.get(), http::format_head(asked + " HTTP/1.1", fields) + text, patience);

  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto parser = http::Parser::for_reply();
  std::array<char, 64 * kibibyte> buffer;
  while (!parser->is_complete()) {
    if (heeds_interruption && is_interrupted()) {
      throw Interrupted();
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error("no answer to " + asked + " after " + format_duration(patience));
    }
    if (!wait_readable(connection.get(), Duration(100))) {
      continue;
    }
    const std::string_view received = http::receive_some(connection.get(), buffer).value_or("");
    if (!received.empty()) {
      parser->feed(received);
      continue;
    }
    parser->feed_end();
    if (!parser->is_complete()) {
      throw http::ConnectionLost("the throwaway daemon hung up on " + asked);
    }
  }
  return {parser->head().value().status, parser->take_body()};
}

std::string ApiClient::bytes(const std::string& target) const {
  return body_of_success(request("GET", target));
}

Answer ApiClient::send(std::string_view method, const std::string& target,
                       const json::value& body) const {
  const std::string text = body_of_success(request(method, target, body));
  return text.empty() ? Answer() : Answer(parse_json(text, "the answer to " + target));
}

json::object shell_action(std::string_view script) {
  return {{"type", "exec"}, {"argv", json::array{"sh", "-c", script}}};
}

}  // namespace provost::trial
