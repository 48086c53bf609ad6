#include "execution/gateway/relay/http2_exchange.h"

#include <utility>

#include "base/text.h"
#include "execution/gateway/relay/admission.h"
#include "execution/gateway/relay/header_fields.h"

namespace provost {
namespace {

using Kind = Http2Event::Kind;

// A distant server needs a wide window. Only a few long replies get one at a time, since all of it
// may have to be kept for a client that stops reading.
constexpr std::size_t long_reply = 128 * kibibyte;
constexpr std::size_t wide_window = 4 * mebibyte;
constexpr std::size_t most_wide_windows = 8;

// More than all windows together: only replies that grow when they are encoded anew can reach it.
constexpr std::size_t most_queued = 64 * mebibyte;

// What the guard put in is a credential, and must stay out of the table that HPACK shares among
// requests: the size of a later request would tell whether a guess matched it.
void apply_changes(Http2Headers& headers, HttpRequest admitted) {
  headers.never_indexed.insert({"authorization", "proxy-authorization"});
  for (std::size_t at = 0; at < admitted.fields.size(); ++at) {
    const http::Field& field = admitted.fields[at];
    if (at >= headers.fields.size() || headers.fields[at].name != field.name ||
        headers.fields[at].value != field.value) {
      headers.never_indexed.insert(lower_case(field.name));
    }
  }
  headers.fields = std::move(admitted.fields);
  if (field_value(headers.pseudo, ":path") != admitted.target) {
    set_field(headers.pseudo, ":path", admitted.target);
    headers.never_indexed.insert(":path");
  }
}

// Gives the sender its window back for all that no longer waits for the receiver.
void acknowledge(Http2Session& sender, StreamId stream, std::size_t& unacknowledged,
                 std::size_t waiting) {
  if (unacknowledged > waiting) {
    sender.acknowledge(stream, unacknowledged - waiting);
    unacknowledged = waiting;
  }
}

}  // namespace

Http2Exchange::Http2Exchange(Http2Link& link, Http2Event& request)
    : link_(link), client_(*link.client), server_(*link.server), client_stream_(request.stream) {
  Http2Headers& headers = request.headers;
  if (request.ends_stream || headers.is_too_large || !link.guard.wants_body(headers.fields)) {
    begin_request(headers, {}, !request.ends_stream);
    return;
  }
  if (field_value(headers.fields, "expect")) {
    remove_field(headers.fields, "expect");
    client_.send_interim_reply(client_stream_, {.pseudo = {{":status", "100"}}});
  }
  waiting_head_ = std::move(headers);
}

Http2Exchange::~Http2Exchange() {
  link_.wide_windows -= has_wide_window_ ? 1 : 0;
  link_.gathered_bytes -= gathered_.size();
}

// `request` has only what was gathered of its body.
void Http2Exchange::begin_request(Http2Headers& headers, HttpRequest request,
                                  bool is_more_to_come) {
  request.method = field_value(headers.pseudo, ":method").value_or("");
  request.target = field_value(headers.pseudo, ":path").value_or("");
  request.authority = field_value(headers.pseudo, ":authority");
  request.fields = headers.fields;
  request.has_body = is_more_to_come && field_value(headers.fields, "content-length") != "0";
  is_head_request_ = request.method == "HEAD";
  if (const std::optional<HttpRefusal> refusal =
          headers.is_too_large ? note_refusal(link_.guard, 431, head_too_large("the request"))
                               : admit_request(link_.guard, request)) {
    refuse(*refusal);
    return;
  }
  const std::string body = std::exchange(request.body, {});
  apply_changes(headers, std::move(request));
  server_stream_ = server_.send_request(headers, is_more_to_come);
  if (!body.empty()) {
    server_.send_data(server_stream_, body);
  }
}

void Http2Exchange::gather(Http2Event& event) {
  gathered_ += event.data;
  link_.gathered_bytes += event.data.size();
  client_.acknowledge(client_stream_, event.data.size());
  const bool is_too_large = gathered_.size() > largest_gathered_body;
  if (!event.ends_stream && !is_too_large) {
    return;
  }
  if (!server_.takes_requests() || server_.open_streams() >= 2 * Http2Session::most_streams) {
    client_.reset(client_stream_, Http2Code::refused_stream);
    is_over_ = true;
    return;
  }
  link_.gathered_bytes -= gathered_.size();
  Http2Headers headers = std::move(*std::exchange(waiting_head_, std::nullopt));
  begin_request(headers, {.body = std::exchange(gathered_, {}), .has_whole_body = !is_too_large},
                true);
  if (!is_over_ && event.ends_stream) {
    event.data = {};
    continue_request(event);
  }
}

void Http2Exchange::take_client_event(Http2Event& event) {
  if (event.headers.is_too_large) {
    refuse(note_refusal(link_.guard, 431, head_too_large("the request")));
  } else if (event.kind == Kind::headers || event.kind == Kind::data) {
    waiting_head_ ? gather(event) : continue_request(event);
  } else if (event.kind == Kind::sent) {
    acknowledge_download();
  } else {
    // After an orderly close, the rest of an upload may still be on its way.
    if (event.kind == Kind::reset || event.code != Http2Code::no_error) {
      server_.reset(server_stream_, event.code);
    }
    is_over_ = true;
  }
}

void Http2Exchange::continue_request(Http2Event& event) {
  unacknowledged_upload_ += event.data.size();
  server_.send_data(server_stream_, event.data);
  acknowledge_upload();
  if (event.ends_stream) {
    restrict_request_trailers(event.headers.fields);
    server_.send_end(server_stream_, std::move(event.headers));
  }
}

void Http2Exchange::take_server_event(Http2Event& event) {
  if (event.headers.is_too_large) {
    fail_reply(head_too_large("the server's reply"));
  } else if (event.kind == Kind::headers || event.kind == Kind::data) {
    try {
      has_reply_begun_ ? continue_reply(event) : begin_reply(event);
    } catch (const UnreadableReply& fault) {
      fail_reply(withholding_reason(fault));
    }
  } else if (event.kind == Kind::sent) {
    acknowledge_upload();
  } else if (event.kind == Kind::reset || is_reply_complete_ ||
             event.code == Http2Code::refused_stream) {
    end_server_stream(event.code);
  } else {
    fail_reply("the server's reply is not valid HTTP/2");
  }
}

void Http2Exchange::lose_server(const std::string& reason) {
  is_reply_complete_ ? end_server_stream(Http2Code::no_error) : fail_reply(reason);
}

void Http2Exchange::begin_reply(Http2Event& event) {
  Http2Headers& headers = event.headers;
  const int status = std::stoi(field_value(headers.pseudo, ":status").value());
  if (status < 100) {  // which nghttp2 lets pass as a final status
    fail_reply("the server's reply is not valid HTTP/2: the status is below 100");
    return;
  }
  secrets_ = link_.guard.secrets();
  // Where there may be no body, the session lets none through.
  const bool has_body =
      !event.ends_stream && !is_head_request_ && status >= 200 && status != 204 && status != 304;
  if (secrets_ && has_body) {
    mask_.emplace(secrets_, status, headers.fields, link_.budget);
  }
  adapt(headers.fields);
  link_.guard.adapt_reply(headers.fields);
  if (status < 200) {
    client_.send_interim_reply(client_stream_, headers);
    return;
  }
  client_.send_reply(client_stream_, headers, !event.ends_stream);
  has_reply_begun_ = true;
  is_reply_complete_ = event.ends_stream;
}

void Http2Exchange::continue_reply(Http2Event& event) {
  const ByteSink pass_on = [this](std::string_view bytes) {
    client_.send_data(client_stream_, bytes);
  };
  if (mask_) {
    mask_->use(link_.guard.secrets());
  }
  mask_ ? mask_->feed(event.data, pass_on) : pass_on(event.data);
  if (mask_ && mask_->recodes() && client_.queued_in_all() > most_queued) {
    throw UnreadableReply("its body expands too far for a client that is not reading");
  }
  if (!event.ends_stream) {
    unacknowledged_download_ += event.data.size();
    reply_size_ += event.data.size();
    acknowledge_download();
    widen_if_long();
    return;
  }
  if (mask_) {
    mask_->finish(pass_on);
  }
  adapt(event.headers.fields);
  client_.send_end(client_stream_, std::move(event.headers));
  is_reply_complete_ = true;
}

void Http2Exchange::adapt(http::Fields& fields) {
  if (mask_) {
    mask_->use(link_.guard.secrets());
  }
  mask_ ? mask_->adapt(fields) : mask_fields(secrets_, fields);
}

void Http2Exchange::acknowledge_upload() {
  acknowledge(client_, client_stream_, unacknowledged_upload_, server_.queued(server_stream_));
}

void Http2Exchange::acknowledge_download() {
  acknowledge(server_, server_stream_, unacknowledged_download_, client_.queued(client_stream_));
}

void Http2Exchange::widen_if_long() {
  if (!has_wide_window_ && reply_size_ >= long_reply && link_.wide_windows < most_wide_windows &&
      client_.queued_in_all() < wide_window) {
    has_wide_window_ = true;
    ++link_.wide_windows;
    server_.widen_window(server_stream_, wide_window);
  }
}

void Http2Exchange::end_server_stream(Http2Code code) {
  if (is_reply_complete_) {
    client_.reset_after_reply(client_stream_);
  } else {
    // Some clients take a reset without an error for the end of the body.
    client_.reset(client_stream_, code == Http2Code::no_error ? Http2Code::internal_error : code);
  }
  is_over_ = true;
}

void Http2Exchange::fail_reply(const std::string& reason) {
  refuse(note_refusal(link_.guard, 502, reason));
}

void Http2Exchange::refuse(const HttpRefusal& refusal) {
  is_over_ = true;
  server_.reset(server_stream_, Http2Code::cancel);
  if (has_reply_begun_) {
    client_.reset(client_stream_, Http2Code::internal_error);
    return;
  }
  const Http2Headers headers{.pseudo = {{":status", std::to_string(refusal.status)}},
                             .fields = refusal_fields(refusal)};
  client_.send_reply(client_stream_, headers, !is_head_request_);
  if (!is_head_request_) {
    client_.send_data(client_stream_, refusal.text);
    client_.send_end(client_stream_, {});
  }
  // The rest of an upload is dropped. A reset would stop it, but curl 7.88 then hides the reply.
  acknowledge(client_, client_stream_, unacknowledged_upload_, 0);
}

}  // namespace provost
