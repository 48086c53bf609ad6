#include "base/http/client.h"

#include <array>

#include "base/http/socket.h"

namespace provost::http {

Call::Call(Descriptor socket, OutgoingRequest request) : socket_(std::move(socket)) {
  if (request.write_body) {
    request.fields.push_back({"Transfer-Encoding", "chunked"});
  } else if (request.method == "POST" || request.method == "PUT" || !request.body.empty()) {
    request.fields.push_back({"Content-Length", std::to_string(request.body.size())});
  }
  const std::string first_line = std::string(request.method) + " " + request.target + " HTTP/1.1";
  try {
    send_all(socket_.get(), format_head(first_line, request.fields).append(request.body),
             request.patience);
    if (request.write_body) {
      send_chunks(request);
    }
  } catch (const ConnectionLost&) {
    // A server may refuse before it has read everything, and its reason is worth more than ours.
    if (!wait_readable(socket_.get(), Duration::zero())) {
      throw;
    }
  }
  while (true) {
    receive();
    if (const std::optional<Head>& head = parser_->head()) {
      head_ = *head;
      return;
    }
  }
}

void Call::read_body(const std::function<void(std::string_view)>& sink) {
  sink(parser_->take_body());
  while (!parser_->is_complete()) {
    receive();
    sink(parser_->take_body());
  }
}

std::string Call::body() {
  while (!parser_->is_complete()) {
    receive();
  }
  return parser_->take_body();
}

Tunnel Call::take_over() {
  return {std::move(socket_), parser_->take_surplus()};
}

void Call::send_chunks(const OutgoingRequest& request) {
  request.write_body([&](std::string_view bytes) {
    if (wait_readable(socket_.get(), Duration::zero())) {
      throw ConnectionLost("the server has answered already");
    }
    if (!bytes.empty()) {
      send_all(socket_.get(), as_chunk(bytes));
    }
  });
  send_all(socket_.get(), as_chunk({}));
}

void Call::receive() {
  std::array<char, 64 * kibibyte> buffer;
  const std::string_view bytes = receive_some(socket_.get(), buffer).value_or("");
  if (!bytes.empty()) {
    parser_->feed(bytes);
    return;
  }
  parser_->feed_end();
  if (!parser_->is_complete()) {
    throw ConnectionLost("the server closed the connection before its reply was complete");
  }
}

}  // namespace provost::http
