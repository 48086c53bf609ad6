#include "base/http/exchange.h"

#include <poll.h>

#include <array>
#include <utility>

#include "base/http/parser.h"
#include "base/http/socket.h"

namespace provost::http {
namespace {

std::string status_line(int status) {
  return "HTTP/1.1 " + std::to_string(status) + " " + std::string(reason_phrase(status));
}

// Replies carry what sandboxes made, so a browser must neither guess their type nor keep them.
std::string reply_head(int status, std::string_view type, Fields fields) {
  fields.push_back({"Content-Type", std::string(type)});
  fields.push_back({"X-Content-Type-Options", "nosniff"});
  fields.push_back({"Cache-Control", "no-store"});
  return format_head(status_line(status), fields);
}

bool wants_body(const Head& request) {
  return request.method != "HEAD";
}

}  // namespace

std::string format_refusal(const Problem& problem, const Head& request) {
  const std::string body = problem.json_text() + "\n";
  Fields fields = problem.fields();
  fields.push_back({"Content-Length", std::to_string(body.size())});
  fields.push_back({"Connection", "close"});
  return reply_head(problem.status(), problem_type, std::move(fields)) +
         (wants_body(request) ? body : "");
}

Exchange::Exchange(int socket, Request request, std::string surplus, Duration write_patience)
    : socket_(socket),
      request_(std::move(request)),
      surplus_(std::move(surplus)),
      write_patience_(write_patience) {}

void Exchange::expect_body(Parser& parser, Duration read_patience) {
  unfinished_ = &parser;
  read_patience_ = read_patience;
}

void Exchange::read_body(const std::function<void(std::string_view)>& sink) {
  has_read_body_ = true;
  sink(std::exchange(request_.body, {}));
  if (unfinished_ == nullptr) {
    return;
  }
  if (request_.head.lists("Expect", "100-continue")) {
    send_all(socket_, "HTTP/1.1 100 Continue\r\n\r\n", write_patience_);
  }
  std::array<char, 64 * kibibyte> buffer;
  while (!unfinished_->is_complete()) {
    if (!wait_readable(socket_, read_patience_)) {
      throw Problem(408, "no more of the body came for " + format_duration(read_patience_));
    }
    const std::optional<std::string_view> bytes = receive_some(socket_, buffer);
    if (bytes && bytes->empty()) {
      throw ConnectionLost("the client has left");
    }
    unfinished_->feed(bytes.value_or(""));
    sink(unfinished_->take_body());
  }
  surplus_ = std::exchange(unfinished_, nullptr)->take_surplus();
}

void Exchange::reply(int status, std::string_view type, std::string_view body, Fields fields) {
  fields.push_back({"Content-Length", std::to_string(body.size())});
  std::string message = start_reply(status, type, std::move(fields), State::answered);
  if (wants_body(request_.head)) {
    message += body;
  }
  send_all(socket_, message, write_patience_);
}

void Exchange::begin_body(std::string_view type, std::optional<std::uint64_t> size, Fields fields) {
  State next = State::last_on_connection;
  if (size) {
    fields.push_back({"Content-Length", std::to_string(*size)});
  }
  if (wants_body(request_.head) && !request_.head.is_http_1_0) {
    next = size ? State::answered : State::in_chunks;
  }
  if (next == State::in_chunks) {
    fields.push_back({"Transfer-Encoding", "chunked"});
  }
  send_all(socket_, start_reply(200, type, std::move(fields), next), write_patience_);
  if (!wants_body(request_.head)) {
    throw ConnectionLost("the client asked for no body");
  }
}

void Exchange::write(std::string_view bytes) {
  if (state_ != State::in_chunks) {
    send_all(socket_, bytes, write_patience_);
  } else if (!bytes.empty()) {
    send_all(socket_, as_chunk(bytes), write_patience_);
  }
}

Exchange::Upgraded Exchange::upgrade(std::string_view protocol) {
  state_ = State::last_on_connection;
  const Fields fields{{"Connection", "Upgrade"}, {"Upgrade", std::string(protocol)}};
  return {socket_, format_head(status_line(101), fields), take_surplus()};
}

bool Exchange::wait_for(int descriptor, Duration timeout) const {
  // A client that has only closed its sending side still wants the reply.
  std::array<pollfd, 2> watched{{{.fd = descriptor, .events = POLLIN}, {.fd = socket_}}};
  watched[1].events = expects_open_connection_ ? POLLRDHUP : 0;
  const auto call = [&] {
    return poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  };
  check_call(retry_interrupted(call), "poll");
  if (watched[1].revents != 0) {
    throw ConnectionLost("the client has left");
  }
  return watched[0].revents != 0;
}

std::string Exchange::receive_body() {
  has_read_body_ = true;
  std::string body = std::exchange(request_.body, {});
  if (unfinished_ == nullptr) {
    return body;
  }
  std::array<char, 64 * kibibyte> buffer;
  const std::optional<std::string_view> bytes = receive_some(socket_, buffer);
  if (bytes && bytes->empty()) {
    throw ConnectionLost("the client has left");
  }
  unfinished_->feed(bytes.value_or(""));
  body += unfinished_->take_body();
  if (unfinished_->is_complete()) {
    surplus_ = std::exchange(unfinished_, nullptr)->take_surplus();
  }
  return body;
}

void Exchange::note_own_reply(bool keeps_connection) {
  state_ = keeps_connection ? State::answered : State::last_on_connection;
}

bool Exchange::finish() {
  if (state_ == State::in_chunks) {
    send_all(socket_, "0\r\n\r\n", write_patience_);
  }
  return state_ != State::last_on_connection && request_.head.keep_alive && unfinished_ == nullptr;
}

std::string Exchange::start_reply(int status, std::string_view type, Fields fields, State next) {
  if (has_replied()) {
    throw Error("a request was answered twice");
  }
  if (!request_.head.keep_alive || next == State::last_on_connection || unfinished_ != nullptr) {
    fields.push_back({"Connection", "close"});
  } else if (request_.head.is_http_1_0) {
    fields.push_back({"Connection", "keep-alive"});
  }
  std::string head = reply_head(status, type, std::move(fields));
  state_ = next;
  return head;
}

}  // namespace provost::http
