#include <deque>
#include <utility>

#include "base/http/problem.h"
#include "execution/gateway/relay/admission.h"
#include "execution/gateway/relay/header_fields.h"
#include "execution/gateway/relay/http1_reader.h"
#include "execution/gateway/relay/http1_writer.h"
#include "execution/gateway/relay/relay.h"
#include "execution/gateway/relay/reply_mask.h"
#include "execution/gateway/relay/upgrade.h"
#include "execution/gateway/relay/websocket_mask.h"

namespace provost {
namespace {

constexpr std::size_t most_pipelined = 32;

// A request whose reply is not complete.
struct Exchange {
  bool is_head_request = false;
  bool is_http_1_0 = false;
  bool is_last = false;  // on its connection
  UpgradeOffer offer;
  std::optional<HttpRefusal> refusal;  // to be sent in place of a reply from the server
};

// A request that the guard answers by itself, while its body arrives.
struct Caught {
  HttpRequest request;
  std::string body;
  Exchange exchange;
};

// A request that is not admitted until its body has arrived.
struct Gathering {
  Http1Head head;
  std::string body;
};

// Gives a reply whose length is no longer known a framing that needs none.
void reframe(Http1Head& reply, const Exchange& exchange) {
  if (reply.framing != Framing::length) {
    return;
  }
  if (reply.is_http_1_0 || exchange.is_http_1_0) {
    reply.framing = Framing::until_close;
    reply.keep_alive = false;
    remove_field(reply.fields, "Keep-Alive");
    set_field(reply.fields, "Connection", "close");
  } else {
    reply.framing = Framing::chunks;
    set_field(reply.fields, "Transfer-Encoding", "chunked");
  }
}

class Http1Relay final : public Relay {
 public:
  explicit Http1Relay(HttpGuard& guard) : guard_(guard) {}

  void from_client(std::string_view bytes) override {
    read_requests(bytes);
    settle();
  }

  void from_server(std::string_view bytes) override {
    renew_secrets();
    budget_.renew(bytes.size());
    guarding_reply([&] { read_replies(bytes); });
    settle();
  }

  void client_ended() override {
    has_client_ended_ = true;
    settle();
  }

  void server_ended() override {
    budget_.renew(0);
    guarding_reply([&] { end_replies(); });
    settle();
  }

  bool wants_client_bytes() const override { return !is_paused(); }
  std::size_t held_bytes() const override {
    return budget_.held() + (gathering_ ? gathering_->body.size() : 0);
  }

 private:
  bool is_paused() const {
    return !is_in_request_ && !exchanges_.empty() &&
           (exchanges_.size() >= most_pipelined || exchanges_.back().offer.is_made());
  }

  // Takes up what was held, and passes on the end of either side.
  void settle() {
    if (!held_.empty() && !is_paused()) {
      read_requests(std::exchange(held_, {}));
    }
    if (has_client_ended_ && held_.empty()) {
      is_done_with_server = true;
      if (exchanges_.empty() && !is_switched_) {
        close();
      }
    }
    if (is_done_with_client && !is_in_request_ && !is_switched_ && !awaits_client_end_) {
      is_done_with_server = true;
    }
  }

  void read_requests(std::string_view bytes) {
    while (is_in_request_ || (takes_requests_ && !is_paused())) {
      Http1Part part = Http1Part::needs_more;
      try {
        part = requests_->next(bytes);
      } catch (const http::Problem& problem) {
        refuse_malformed(note_refusal(guard_, problem.status(), problem.what()));
        return;
      }
      if (part == Http1Part::needs_more) {
        return;
      }
      take_request_part(part);
    }
    if (is_switched_) {
      to_server += bytes;
    } else if (is_paused()) {
      held_ += bytes;
    }
  }

  void take_request_part(Http1Part part) {
    if (part == Http1Part::head) {
      take_head(requests_->head);
    } else if (gathering_) {
      gather(part);
    } else {
      take_admitted_part(part);
    }
  }

  void take_head(Http1Head& head) {
    if (!head.has_body || !guard_.wants_body(head.fields)) {
      begin_request(head);
      return;
    }
    if (!head.is_http_1_0 && field_value(head.fields, "Expect") && send_receipt()) {
      remove_field(head.fields, "Expect");
    }
    gathering_.emplace(Gathering{std::move(head), ""});
    is_in_request_ = true;
  }

  void gather(Http1Part part) {
    if (part == Http1Part::body) {
      gathering_->body += requests_->body;
    }
    const bool is_whole = part == Http1Part::end;
    if (!is_whole && gathering_->body.size() <= largest_gathered_body) {
      return;
    }
    Gathering gathered = std::move(*std::exchange(gathering_, std::nullopt));
    is_in_request_ = false;
    if (!is_done_with_client) {
      begin_request(gathered.head, std::move(gathered.body), is_whole);
    }
    if (is_whole && is_in_request_) {
      take_admitted_part(part);
    }
  }

  // False if it would land among the replies to earlier requests.
  bool send_receipt() {
    if (exchanges_.empty()) {
      to_client += "HTTP/1.1 100 Continue\r\n\r\n";
    }
    return exchanges_.empty();
  }

  void take_admitted_part(Http1Part part) {
    if (caught_) {
      take_caught_part(part);
    } else if (part == Http1Part::chunk) {
      server_.begin_chunk(requests_->chunk_size, requests_->chunk_digits);
    } else if (part == Http1Part::body) {
      server_.write_body(requests_->body);
    } else if (std::exchange(is_in_request_, false)) {
      restrict_request_trailers(requests_->trailers);
      server_.write_end(requests_->trailers);
    }
  }

  void begin_request(Http1Head& head, std::string body = "", bool is_whole = false) {
    HttpRequest request{.method = head.method,
                        .target = std::move(head.target),
                        .fields = std::move(head.fields),
                        .has_body = head.has_body,
                        .body = std::move(body),
                        .has_whole_body = is_whole};
    Exchange exchange{.is_head_request = head.method == "HEAD",
                      .is_http_1_0 = head.is_http_1_0,
                      .is_last = !head.keep_alive,
                      .refusal = admit_request(guard_, request)};
    if (!exchange.refusal && request.is_held) {
      begin_caught(std::move(request), std::move(exchange));
      return;
    }
    if (exchange.refusal) {
      // Whether a body or a tunnel's first bytes will still follow is up to the client.
      exchange.is_last = exchange.is_last || head.has_body || head.method == "CONNECT";
    } else {
      exchange.offer = restrict_upgrade(request.fields, guard_.allows_other_protocols());
      head.target = std::move(request.target);
      head.fields = std::move(request.fields);
      server_.write_head(head);
      server_.write_body(request.body);
      is_in_request_ = true;
    }
    takes_requests_ = !exchange.is_last;
    exchanges_.push_back(std::move(exchange));
    send_due_refusals();
  }

  void begin_caught(HttpRequest request, Exchange exchange) {
    if (!exchange.is_http_1_0 && field_value(request.fields, "Expect")) {
      send_receipt();
    }
    // By the time of its answer, the idle connection to the server may be long gone.
    exchange.is_last = true;
    std::string body = std::exchange(request.body, {});
    caught_ = {std::move(request), std::move(body), std::move(exchange)};
    is_in_request_ = true;
    takes_requests_ = false;
  }

  void take_caught_part(Http1Part part) {
    if (part == Http1Part::body) {
      caught_->body += requests_->body;
    }
    const bool is_too_large = caught_->body.size() > largest_held_body;
    if (part != Http1Part::end && !is_too_large) {
      return;
    }
    Caught caught = std::move(*std::exchange(caught_, std::nullopt));
    is_in_request_ = false;
    if (is_done_with_client) {
      return;
    }
    if (caught.request.needs_receipt && !caught.exchange.is_http_1_0 && send_receipt() &&
        hurry_to_client) {
      hurry_to_client();
    }
    caught.exchange.refusal = is_too_large
                                  ? note_refusal(guard_, 413,
                                                 "a request that is held may have a body of " +
                                                     format_size(largest_held_body))
                                  : guard_.answer(caught.request, caught.body);
    exchanges_.push_back(std::move(caught.exchange));
    send_due_refusals();
  }

  // The server is left with an unfinished request at most, which it cannot take for a whole one.
  void refuse_malformed(HttpRefusal refusal) {
    takes_requests_ = false;
    if (!std::exchange(is_in_request_, false) || std::exchange(caught_, std::nullopt) ||
        std::exchange(gathering_, std::nullopt)) {
      exchanges_.emplace_back();
    }
    if (exchanges_.empty()) {
      give_up();
      return;
    }
    Exchange& exchange = exchanges_.back();
    exchange.is_last = true;
    exchange.offer = {};
    if (exchanges_.size() == 1 && is_in_reply_) {
      is_done_with_server = true;
      return;
    }
    exchange.refusal = std::move(refusal);
    send_due_refusals();
  }

  void send_due_refusals() {
    while (!exchanges_.empty() && exchanges_.front().refusal) {
      const Exchange exchange = std::move(exchanges_.front());
      exchanges_.pop_front();
      Http1Head head;
      head.status = exchange.refusal->status;
      head.reason = http::reason_phrase(head.status);
      head.fields = refusal_fields(*exchange.refusal);
      guard_.adapt_reply(head.fields);
      if (exchange.is_last || exchange.is_http_1_0) {
        head.fields.push_back({"connection", exchange.is_last ? "close" : "keep-alive"});
      }
      client_.write_head(head);
      client_.write_body(exchange.is_head_request ? "" : exchange.refusal->text);
      if (exchange.is_last) {
        give_up();
        awaits_client_end_ = true;
      }
    }
  }

  void guarding_reply(const auto& step) {
    if (is_done_with_client) {
      return;
    }
    try {
      step();
    } catch (const http::Problem& problem) {
      fail_reply(problem.what());
    } catch (const UnreadableReply& fault) {
      fail_reply(withholding_reason(fault));
    }
  }

  void read_replies(std::string_view bytes) {
    while (!exchanges_.empty()) {
      replies_->answers_head_request = exchanges_.front().is_head_request;
      const Http1Part part = replies_->next(bytes);
      if (part == Http1Part::needs_more) {
        return;
      }
      take_reply_part(part);
    }
    if (websocket_) {
      websocket_->feed(bytes);
    } else if (is_switched_) {
      other_protocol_.feed(bytes, to_client_body_);
    } else if (!is_done_with_client && bytes.find_first_not_of("\r\n") != std::string_view::npos) {
      // Nothing was asked, so this is a farewell such as 408, or the two sides are out of step.
      give_up();
    }
  }

  void take_reply_part(Http1Part part) {
    if (part == Http1Part::head) {
      begin_reply(replies_->head);
    } else if (part == Http1Part::chunk && !mask_) {
      client_.begin_chunk(replies_->chunk_size, replies_->chunk_digits);
    } else if (part == Http1Part::body && mask_) {
      mask_->feed(replies_->body, to_client_body_);
    } else if (part == Http1Part::body) {
      client_.write_body(replies_->body);
    } else if (part == Http1Part::end && is_in_reply_) {
      end_reply();
    }
  }

  void begin_reply(Http1Head& head) {
    Exchange& exchange = exchanges_.front();
    const SharedPatterns secrets = guard_.secrets();
    ends_with_close_ = head.framing == Framing::until_close;
    if (head.status == 101) {
      switch_protocol(upgrade_choice(exchange.offer, head.fields), head, secrets);
    }
    if (secrets && head.has_body) {
      mask_.emplace(secrets, head.status, head.fields, budget_);
      mask_->adapt(head.fields);
      if (mask_->recodes()) {
        reframe(head, exchange);
      }
    } else {
      mask_fields(secrets, head.fields);
    }
    guard_.adapt_reply(head.fields);
    head.reason = redact(secrets, head.reason, MaskStyle::same_length);
    client_.write_head(head);
    if (head.status >= 200) {
      is_in_reply_ = true;
      exchange.is_last = exchange.is_last || !head.keep_alive;
    }
  }

  void renew_secrets() {
    if (const SharedPatterns secrets = guard_.secrets()) {
      other_protocol_.use(secrets);
      if (mask_) {
        mask_->use(secrets);
      }
      if (websocket_) {
        websocket_->use(secrets);
      }
    }
  }

  void switch_protocol(UpgradeChoice choice, const Http1Head& head, const SharedPatterns& secrets) {
    if (choice == UpgradeChoice::not_offered) {
      throw http::Problem(502, "the server switched to a protocol that the request did not offer");
    }
    if (choice == UpgradeChoice::websocket && secrets) {
      if (!field_items(head.fields, "Sec-WebSocket-Extensions").empty()) {
        throw UnreadableReply("it turns on a WebSocket extension");
      }
      websocket_.emplace(secrets, to_client);
    }
    other_protocol_.use(secrets);
    is_switched_ = true;
    takes_requests_ = false;
    exchanges_.clear();
  }

  void end_reply() {
    if (mask_) {
      mask_->finish(to_client_body_);
      mask_->adapt(replies_->trailers);
      mask_.reset();
    }
    client_.write_end(replies_->trailers);
    is_in_reply_ = false;
    if (exchanges_.front().is_last) {
      close();
      return;
    }
    exchanges_.pop_front();
    send_due_refusals();
  }

  void end_replies() {
    if (is_switched_) {
      other_protocol_.finish(to_client_body_);
      is_broken = websocket_ && !websocket_->is_between_messages();
    } else if (is_in_reply_ && ends_with_close_) {
      end_reply();
    } else if (replies_->is_in_message()) {
      guard_.note_failure("the server closed the connection in the middle of a reply");
      is_broken = true;
      give_up();
    } else if (!exchanges_.empty()) {
      // No 502: a client tries again if a kept connection closes before any of the reply.
      give_up();
    }
    close();
  }

  void fail_reply(const std::string& reason) {
    HttpRefusal refusal = note_refusal(guard_, 502, reason);
    if (is_in_reply_ || is_switched_) {
      is_broken = true;
      give_up();
      return;
    }
    exchanges_.front().refusal = std::move(refusal);
    exchanges_.front().is_last = true;
    send_due_refusals();
  }

  // The client gets no more. An upload or another protocol may go on toward the server.
  void close() {
    is_done_with_client = true;
    takes_requests_ = false;
    exchanges_.clear();
    mask_.reset();
  }

  void give_up() {
    close();
    caught_.reset();
    gathering_.reset();
    is_in_request_ = false;
    is_switched_ = false;
    websocket_.reset();
  }

  HttpGuard& guard_;
  std::deque<Exchange> exchanges_;  // the first is never a refusal: those are sent when due

  std::unique_ptr<Http1Reader> requests_ = Http1Reader::for_requests();
  Http1Writer server_{to_server};
  std::string held_;  // what the client sent while the relay was paused
  std::optional<Caught> caught_;
  std::optional<Gathering> gathering_;
  bool takes_requests_ = true;
  bool is_in_request_ = false;  // one that was admitted, or is being gathered
  bool has_client_ended_ = false;
  // Closing a socket on which the client still sends would reset it, and the refusal would be lost.
  bool awaits_client_end_ = false;

  std::unique_ptr<Http1Reader> replies_ = Http1Reader::for_replies();
  Http1Writer client_{to_client};
  ByteSink to_client_body_ = [this](std::string_view bytes) { client_.write_body(bytes); };
  bool is_in_reply_ = false;      // the client has the head of a final reply
  bool ends_with_close_ = false;  // as the server frames it
  DecodingBudget budget_;
  std::optional<ReplyMask> mask_;

  bool is_switched_ = false;
  std::optional<WebSocketMask> websocket_;
  Redactor other_protocol_{nullptr, MaskStyle::same_length};
};

}  // namespace

std::unique_ptr<Relay> make_http1_relay(HttpGuard& guard) {
  return std::make_unique<Http1Relay>(guard);
}

}  // namespace provost
