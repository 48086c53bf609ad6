// One request and its reply, between a stream of the client and a stream of the server.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "execution/gateway/relay/http2_session.h"
#include "execution/gateway/relay/relay.h"
#include "execution/gateway/relay/reply_mask.h"

namespace provost {

// What the exchanges of one connection share. Each session is named for the peer that it talks to.
struct Http2Link {
  HttpGuard& guard;
  std::unique_ptr<Http2Session> client;
  std::unique_ptr<Http2Session> server;
  DecodingBudget budget;
  std::size_t wide_windows = 0;
  std::size_t gathered_bytes = 0;
};

class Http2Exchange {
 public:
  // Sends the request on if it is admitted; otherwise the exchange is over. That is at once, unless
  // the guard wants the body.
  Http2Exchange(Http2Link& link, Http2Event& request);
  Http2Exchange(const Http2Exchange&) = delete;
  Http2Exchange& operator=(const Http2Exchange&) = delete;
  ~Http2Exchange();

  void take_client_event(Http2Event& event);
  void take_server_event(Http2Event& event);
  // A reply that is complete still goes out, as fast as the client takes it.
  void lose_server(const std::string& reason);

  // It wants no more events. What it has queued in the sessions is still sent.
  bool is_over() const { return is_over_; }
  StreamId server_stream() const { return server_stream_; }  // 0 until it is sent on

 private:
  void begin_request(Http2Headers& headers, HttpRequest request, bool is_more_to_come);
  void gather(Http2Event& event);
  void continue_request(Http2Event& event);
  void begin_reply(Http2Event& event);
  void continue_reply(Http2Event& event);
  void adapt(http::Fields& fields);

  void acknowledge_upload();
  void acknowledge_download();
  void widen_if_long();

  void end_server_stream(Http2Code code);
  void fail_reply(const std::string& reason);
  void refuse(const HttpRefusal& refusal);

  Http2Link& link_;
  Http2Session& client_;
  Http2Session& server_;
  StreamId client_stream_;
  StreamId server_stream_ = 0;
  bool is_head_request_ = false;
  bool has_reply_begun_ = false;
  bool is_reply_complete_ = false;
  bool is_over_ = false;

  std::optional<Http2Headers> waiting_head_;  // while the body is gathered
  std::string gathered_;

  std::size_t unacknowledged_upload_ = 0;
  std::size_t unacknowledged_download_ = 0;
  std::uint64_t reply_size_ = 0;
  bool has_wide_window_ = false;

  SharedPatterns secrets_;
  std::optional<ReplyMask> mask_;
};

}  // namespace provost
