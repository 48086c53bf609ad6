#include "api/e2b/previews/request_relay.h"

#include <poll.h>

#include <array>

#include "api/e2b/previews/relayed_heads.h"
#include "base/http/parser.h"
#include "base/http/socket.h"
#include "harness/e2b/previews/previews.h"
#include "harness/living/port_relay.h"

namespace provost::e2b {
namespace {

constexpr Duration longest_silence = std::chrono::minutes(10);
constexpr int most_interim_replies = 32;

// Reads from one side only when the other has taken all, so it holds one block of each body.
class RequestRelay {
 public:
  RequestRelay(http::Exchange& exchange, const PreviewLink& link)
      : exchange_(exchange),
        link_(link),
        request_(exchange.request().head),
        to_sandbox_(head_for_sandbox(request_, link.masked_host)) {
    set_nonblocking(link.socket.get());
    if (exchange.expects_more_body() && request_.lists("Expect", "100-continue")) {
      to_visitor_ = "HTTP/1.1 100 Continue\r\n\r\n";
    }
    read_request();
  }

  void run() {
    while (!has_all_of_reply_ || !to_visitor_.empty() || (is_upgraded_ && !to_sandbox_.empty())) {
      take_turn();
    }
    if (is_upgraded_) {
      relay_bytes(exchange_.socket(), link_.socket.get(), link_.cut, [] {});
    }
  }

 private:
  void take_turn() {
    const bool reads_request = exchange_.expects_more_body() && to_sandbox_.empty();
    const bool reads_reply = !has_all_of_reply_ && to_visitor_.empty();
    const auto events = [](bool reads, const std::string& unsent, int also) {
      return static_cast<short>((reads ? POLLIN : 0) | (unsent.empty() ? 0 : POLLOUT) | also);
    };
    const short of_sandbox = events(reads_reply, to_sandbox_, 0);
    std::array watched{pollfd{exchange_.socket(), events(reads_request, to_visitor_, POLLRDHUP)},
                       pollfd{of_sandbox == 0 ? -1 : link_.socket.get(), of_sandbox},
                       pollfd{link_.cut.descriptor(), POLLIN}};
    const auto wait = [&] { return poll(watched.data(), watched.size(), longest_silence.count()); };
    if (check_call(retry_interrupted(wait), "wait for a preview") == 0) {
      fail(504, "nothing has passed for " + format_duration(longest_silence));
    }
    if (watched[2].revents != 0) {
      fail(502, "the sandbox can no longer be reached");
    }
    if ((watched[0].revents & ~(POLLIN | POLLOUT)) != 0) {
      throw http::ConnectionLost("the client has left");
    }
    if (reads_request && watched[0].revents != 0) {
      read_request();
    }
    write_request();
    if (reads_reply && watched[1].revents != 0) {
      read_reply();
    }
    if (!to_visitor_.empty()) {
      to_visitor_.erase(0, http::send_some(exchange_.socket(), to_visitor_));
    }
  }

  [[noreturn]] void fail(int status, const std::string& reason) const {
    if (exchange_.has_replied()) {
      throw http::ConnectionLost(reason);
    }
    throw http::Problem(status, reason);
  }

  void read_request() {
    const std::string body = exchange_.receive_body();
    if (!is_chunked(request_)) {
      to_sandbox_ += body;
      return;
    }
    to_sandbox_ += body.empty() ? "" : http::as_chunk(body);
    to_sandbox_ += exchange_.expects_more_body() ? "" : http::as_chunk("");
  }

  void write_request() {
    try {
      if (!to_sandbox_.empty()) {
        to_sandbox_.erase(0, http::send_some(link_.socket.get(), to_sandbox_));
      }
    } catch (const http::ConnectionLost&) {
      // It may have answered without waiting for all of the body.
      to_sandbox_.clear();
    }
  }

  void read_reply() {
    const std::optional<std::string_view> bytes = http::receive_some(link_.socket.get(), buffer_);
    if (!bytes) {
      return;
    }
    try {
      parse_reply(*bytes);
    } catch (const http::Problem& problem) {
      fail(502, "the reply of port " + std::to_string(link_.request.port) +
                    " cannot be passed on: " + problem.what());
    }
    if (const std::optional<http::Head>& head = reply_->head()) {
      pass_on(*head);
    }
    if (bytes->empty() && !has_all_of_reply_) {
      fail(502, "port " + std::to_string(link_.request.port) +
                    " closed the connection before it had answered");
    }
  }

  // Passes over interim replies.
  void parse_reply(std::string_view bytes) {
    if (bytes.empty()) {
      reply_->feed_end();
    }
    reply_->feed(bytes);
    for (auto head = reply_->head(); head && head->status < 200 && head->status != 101;
         head = reply_->head()) {
      if (++interim_replies_ > most_interim_replies) {
        throw http::Problem(
            502, "it has over " + std::to_string(most_interim_replies) + " interim replies");
      }
      const std::string rest = reply_->take_surplus();
      reply_ = http::Parser::for_reply();
      reply_->feed(rest);
    }
  }

  void pass_on(const http::Head& head) {
    if (head.status == 101) {
      switch_protocols(head);
      return;
    }
    const bool has_body = head.has_body && request_.method != "HEAD";
    if (!exchange_.has_replied()) {
      const bool is_open_ended = has_body && !head.field("Content-Length");
      framing_.is_chunked = is_open_ended && !request_.is_http_1_0;
      framing_.keeps_connection = request_.keep_alive && !exchange_.expects_more_body() &&
                                  is_open_ended == framing_.is_chunked;
      to_visitor_ += head_for_visitor(head, framing_);
      exchange_.note_own_reply(framing_.keeps_connection);
    }
    const std::string body = reply_->take_body();
    if (has_body && !body.empty()) {
      to_visitor_ += framing_.is_chunked ? http::as_chunk(body) : body;
    }
    has_all_of_reply_ = !has_body || reply_->is_complete();
    to_visitor_ += has_all_of_reply_ && framing_.is_chunked ? http::as_chunk("") : "";
  }

  void switch_protocols(const http::Head& head) {
    if (!asks_for_upgrade(request_)) {
      fail(502, "port " + std::to_string(link_.request.port) + " switched protocols unasked");
    }
    to_visitor_ += head_for_visitor(head, {}) + reply_->take_surplus();
    to_sandbox_ += exchange_.take_surplus();
    exchange_.note_own_reply(false);
    has_all_of_reply_ = true;
    is_upgraded_ = true;
  }

  http::Exchange& exchange_;
  const PreviewLink& link_;
  const http::Head& request_;
  std::string to_sandbox_;
  std::string to_visitor_;
  std::unique_ptr<http::Parser> reply_ = http::Parser::for_reply();
  int interim_replies_ = 0;
  ReplyFraming framing_;
  bool has_all_of_reply_ = false;
  bool is_upgraded_ = false;
  std::vector<char> buffer_ = std::vector<char>(64 * kibibyte);
};

}  // namespace

void relay_request(http::Exchange& exchange, const PreviewLink& link) {
  RequestRelay(exchange, link).run();
}

}  // namespace provost::e2b
