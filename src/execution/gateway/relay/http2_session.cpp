#include "execution/gateway/relay/http2_session.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <new>
#include <utility>

#include "execution/gateway/relay/admission.h"
#include "execution/gateway/relay/nghttp2_calls.h"
#include "execution/gateway/relay/send_queue.h"

namespace provost {
namespace {

using namespace nghttp2;
using Kind = Http2Event::Kind;

constexpr std::uint32_t stream_window = 256 * kibibyte;
constexpr std::int32_t connection_window = 64 * mebibyte;
constexpr std::size_t frame_header_size = 9;
constexpr std::size_t field_overhead = 32;  // RFC 9113, section 6.5.2

// One byte of HPACK can stand for a field of 4 KiB, and a reset stream makes room for the next.
constexpr std::size_t most_header_bytes_at_once = 16 * mebibyte;
constexpr std::size_t most_waiting_frames = 1000;

// The callbacks only take notes, so that whoever handles an event may call any method.
class Session final : public Http2Session {
 public:
  Session(Role role, std::string& outbox) : outbox_(outbox) {
    create(role);
    const std::array<nghttp2_settings_entry, 4> settings{
        {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, most_streams},
         {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, stream_window},
         {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, largest_relayed_head},
         {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}};
    checked(nghttp2_submit_settings(raw(), 0, settings.data(), role == Role::client ? 4 : 3));
    checked(nghttp2_session_set_local_window_size(raw(), 0, 0, connection_window));
  }

  void receive(std::string_view bytes) override {
    header_bytes_ = 0;
    const auto result = nghttp2_session_mem_recv(
        raw(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
    if (result < 0) {
      fault_ = fault_.value_or(nghttp2_strerror(static_cast<int>(result)));
      is_abandoned_ = true;
    }
  }

  std::vector<Http2Event> advance() override {
    flush();
    if (nghttp2_session_get_outbound_queue_size(raw()) > most_waiting_frames) {
      fault_ = "too many requests are waiting to be sent";
      is_abandoned_ = true;
    }
    return std::exchange(events_, {});
  }

  bool takes_requests() const override {
    return !is_abandoned_ && nghttp2_session_check_request_allowed(raw()) != 0;
  }

  StreamId send_request(const Http2Headers& headers, bool has_body) override {
    const std::vector<nghttp2_nv> pairs = pairs_of(headers);
    const StreamId stream = checked(nghttp2_submit_request(
        raw(), nullptr, pairs.data(), pairs.size(), has_body ? &provider_ : nullptr, nullptr));
    streams_.try_emplace(stream);
    return stream;
  }

  void send_interim_reply(StreamId stream, const Http2Headers& headers) override {
    const std::vector<nghttp2_nv> pairs = pairs_of(headers);
    checked(nghttp2_submit_headers(raw(), 0, stream, nullptr, pairs.data(), pairs.size(), nullptr));
  }

  void send_reply(StreamId stream, const Http2Headers& headers, bool has_body) override {
    const std::vector<nghttp2_nv> pairs = pairs_of(headers);
    checked(nghttp2_submit_response(raw(), stream, pairs.data(), pairs.size(),
                                    has_body ? &provider_ : nullptr));
  }

  void send_data(StreamId stream, std::string_view bytes) override {
    if (!streams_.contains(stream) || bytes.empty()) {
      return;
    }
    streams_.at(stream).body.lend(bytes);
    checked(nghttp2_session_resume_data(raw(), stream));
    flush();
    if (streams_.contains(stream)) {
      streams_.at(stream).body.keep_lent();
    }
  }

  void send_end(StreamId stream, Http2Headers trailers) override {
    if (streams_.contains(stream)) {
      streams_.at(stream).trailers = std::move(trailers);
      checked(nghttp2_session_resume_data(raw(), stream));
    }
  }

  void reset(StreamId stream, Http2Code code) override {
    flush();  // a reset would overtake what can still be sent
    if (streams_.contains(stream)) {
      checked(nghttp2_submit_rst_stream(raw(), 0, stream, static_cast<std::uint32_t>(code)));
    }
  }

  void reset_after_reply(StreamId stream) override {
    if (streams_.contains(stream)) {
      streams_.at(stream).resets_after_reply = true;
      ping_if_reset_is_due(stream);
    }
  }

  void acknowledge(StreamId stream, std::size_t size) override {
    checked(nghttp2_session_consume_stream(raw(), stream, size));
  }
  void widen_window(StreamId stream, std::size_t size) override {
    checked(nghttp2_session_set_local_window_size(raw(), 0, stream, static_cast<int>(size)));
  }
  std::size_t queued(StreamId stream) const override {
    return streams_.contains(stream) ? streams_.at(stream).body.size() : 0;
  }
  std::size_t queued_in_all() const override {
    std::size_t sum = 0;
    for (const auto& [id, stream] : streams_) {
      sum += stream.body.size();
    }
    return sum;
  }

  std::size_t open_streams() const override { return streams_.size(); }
  std::uint32_t peer_stream_limit() const override {
    return nghttp2_session_get_remote_settings(raw(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  }
  void limit_streams(std::uint32_t count) override {
    const nghttp2_settings_entry setting{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, count};
    checked(nghttp2_submit_settings(raw(), 0, &setting, 1));
  }

  void go_away(Http2Code code) override {
    if (!std::exchange(is_going_away_, true)) {
      checked(nghttp2_submit_goaway(raw(), 0, nghttp2_session_get_last_proc_stream_id(raw()),
                                    static_cast<std::uint32_t>(code), nullptr, 0));
    }
  }
  void terminate() override {
    checked(nghttp2_session_terminate_session(raw(), NGHTTP2_NO_ERROR));
    flush();
  }
  void abandon() override { is_abandoned_ = true; }
  bool is_over() const override {
    return is_abandoned_ ||
           (nghttp2_session_want_read(raw()) == 0 && nghttp2_session_want_write(raw()) == 0);
  }
  const std::optional<std::string>& fault() const override { return fault_; }

 private:
  struct Stream {
    SendQueue body;
    std::optional<Http2Headers> trailers;  // present, if empty, once the body is complete
    bool resets_after_reply = false;
    bool has_sent_end = false;
  };

  nghttp2_session* raw() const { return session_.get(); }

  void create(Role role) {
    nghttp2_session_callbacks* table = nullptr;
    checked(nghttp2_session_callbacks_new(&table));
    const Owned<nghttp2_session_callbacks> owned_table(table, nghttp2_session_callbacks_del);
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        table, Callback<&Session::on_begin_headers>::call);
    nghttp2_session_callbacks_set_on_header_callback(table, Callback<&Session::on_header>::call);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table,
                                                              Callback<&Session::on_data>::call);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, Callback<&Session::on_frame>::call);
    nghttp2_session_callbacks_set_on_frame_send_callback(table, Callback<&Session::on_sent>::call);
    nghttp2_session_callbacks_set_on_stream_close_callback(table,
                                                           Callback<&Session::on_close>::call);
    nghttp2_session_callbacks_set_send_data_callback(table, Callback<&Session::write_data>::call);

    nghttp2_option* options = nullptr;
    checked(nghttp2_option_new(&options));
    const Owned<nghttp2_option> owned_options(options, nghttp2_option_del);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 4 * largest_relayed_head);
    // Real servers pad values with spaces, and real clients accept that.
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);

    nghttp2_session* session = nullptr;
    const auto make =
        role == Role::client ? nghttp2_session_client_new2 : nghttp2_session_server_new2;
    if (make(&session, table, this, options) != 0) {
      throw std::bad_alloc();
    }
    session_.reset(session);
  }

  void flush() {
    const std::uint8_t* bytes = nullptr;
    while (!is_abandoned_) {
      const auto size = checked(nghttp2_session_mem_send(raw(), &bytes));
      if (size <= 0) {
        return;
      }
      outbox_ += view_of(bytes, size);
    }
  }

  bool is_reset_due(StreamId id) const {
    return streams_.contains(id) && streams_.at(id).resets_after_reply &&
           streams_.at(id).has_sent_end && nghttp2_session_get_stream_remote_close(raw(), id) == 0;
  }

  // The reset follows the answer to a ping: curl 7.88 drops a reply that arrives together with one.
  void ping_if_reset_is_due(StreamId stream) {
    if (is_reset_due(stream)) {
      std::array<std::uint8_t, 8> payload{};
      std::memcpy(payload.data(), &stream, sizeof stream);
      checked(nghttp2_submit_ping(raw(), 0, payload.data()));
    }
  }

  void on_ping_answer(const nghttp2_ping& ping) {
    StreamId stream = 0;
    std::memcpy(&stream, ping.opaque_data, sizeof stream);
    if (is_reset_due(stream)) {
      checked(nghttp2_submit_rst_stream(raw(), 0, stream, NGHTTP2_NO_ERROR));
    }
  }

  int on_begin_headers(const nghttp2_frame* frame) {
    if (frame->hd.type == NGHTTP2_PUSH_PROMISE) {
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;  // from a server that has not read our settings
    }
    streams_.try_emplace(frame->hd.stream_id);
    incoming_ = {};
    incoming_size_ = 0;
    return 0;
  }

  int on_header(const nghttp2_frame* /*frame*/, const std::uint8_t* name, std::size_t name_size,
                const std::uint8_t* value, std::size_t value_size, std::uint8_t flags) {
    const std::size_t size = name_size + value_size + field_overhead;
    incoming_size_ += size;
    header_bytes_ += size;
    if (header_bytes_ > most_header_bytes_at_once) {
      fault_ = "its header fields expand too far";
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    if (incoming_size_ > largest_relayed_head) {
      incoming_.is_too_large = true;
      return 0;
    }
    http::Field field{std::string(view_of(name, name_size)),
                      std::string(view_of(value, value_size))};
    if ((flags & NGHTTP2_NV_FLAG_NO_INDEX) != 0) {
      incoming_.never_indexed.insert(field.name);
    }
    (field.name.starts_with(':') ? incoming_.pseudo : incoming_.fields).push_back(std::move(field));
    return 0;
  }

  int on_data(std::uint8_t /*flags*/, StreamId stream, const std::uint8_t* data, std::size_t size) {
    events_.push_back({.kind = Kind::data, .stream = stream, .data = view_of(data, size)});
    return checked(nghttp2_session_consume_connection(raw(), size));
  }

  int on_frame(const nghttp2_frame* frame) {
    const StreamId stream = frame->hd.stream_id;
    const std::uint8_t type = frame->hd.type;
    if (type == NGHTTP2_HEADERS) {
      events_.push_back({.kind = Kind::headers,
                         .stream = stream,
                         .ends_stream = ends_stream(*frame),
                         .headers = std::exchange(incoming_, {})});
    } else if (ends_stream(*frame)) {
      events_.push_back({.kind = Kind::data, .stream = stream, .ends_stream = true});
    } else if (type == NGHTTP2_RST_STREAM) {
      events_.push_back(
          {.kind = Kind::reset, .stream = stream, .code = Http2Code{frame->rst_stream.error_code}});
    } else if (type == NGHTTP2_GOAWAY) {
      events_.push_back({.kind = Kind::goaway, .code = Http2Code{frame->goaway.error_code}});
    } else if (type == NGHTTP2_SETTINGS && (frame->hd.flags & NGHTTP2_FLAG_ACK) == 0) {
      events_.push_back({.kind = Kind::settings});
    } else if (type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0) {
      on_ping_answer(frame->ping);
    }
    return 0;
  }

  int on_sent(const nghttp2_frame* frame) {
    const StreamId stream = frame->hd.stream_id;
    if (ends_stream(*frame) && streams_.contains(stream)) {
      streams_.at(stream).has_sent_end = true;
      ping_if_reset_is_due(stream);
    }
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != 0 && !is_going_away_) {
      fault_ = nghttp2_http2_strerror(frame->goaway.error_code);
    }
    return 0;
  }

  int on_close(StreamId stream, std::uint32_t code) {
    if (streams_.erase(stream) > 0) {
      events_.push_back({.kind = Kind::closed, .stream = stream, .code = Http2Code{code}});
    }
    return 0;
  }

  ssize_t plan_data(StreamId id, std::uint8_t* /*buffer*/, std::size_t room, std::uint32_t* flags,
                    nghttp2_data_source* /*source*/) {
    const Stream& stream = streams_.at(id);
    const std::size_t size = std::min(room, stream.body.size());
    if (size == 0 && !stream.trailers) {
      return NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream.trailers && size == stream.body.size()) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
      if (const std::vector<nghttp2_nv> pairs = pairs_of(*stream.trailers); !pairs.empty()) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        checked(nghttp2_submit_trailer(raw(), id, pairs.data(), pairs.size()));
      }
    }
    return static_cast<ssize_t>(size);
  }

  int write_data(nghttp2_frame* frame, const std::uint8_t* header, std::size_t size,
                 nghttp2_data_source* /*source*/) {
    const StreamId stream = frame->hd.stream_id;
    outbox_ += view_of(header, frame_header_size);
    streams_.at(stream).body.move_to(outbox_, size);
    if (events_.empty() || events_.back().kind != Kind::sent || events_.back().stream != stream) {
      events_.push_back({.kind = Kind::sent, .stream = stream});
    }
    return 0;
  }

  std::string& outbox_;
  const nghttp2_data_provider provider_{.read_callback = Callback<&Session::plan_data>::call};
  std::map<StreamId, Stream> streams_;
  std::vector<Http2Event> events_;
  Http2Headers incoming_;
  std::size_t incoming_size_ = 0;
  std::size_t header_bytes_ = 0;  // in the piece being received
  bool is_going_away_ = false;
  bool is_abandoned_ = false;
  std::optional<std::string> fault_;
  Owned<nghttp2_session> session_{nullptr, nghttp2_session_del};
};

}  // namespace

std::unique_ptr<Http2Session> Http2Session::make(Role role, std::string& outbox) {
  return std::make_unique<Session>(role, outbox);
}

}  // namespace provost
