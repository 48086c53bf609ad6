#pragma once

#include <nghttp2/nghttp2.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace provost {

// An HTTP/2 client or server in memory, straight on nghttp2.
class Http2Peer {
 public:
  // Each "name: value", after a "!" if it is never indexed.
  using Lines = std::vector<std::string>;

  struct Stream {
    std::vector<Lines> heads;  // trailers too
    std::string body;
    bool has_ended = false;
    std::optional<std::uint32_t> reset;

    std::string unsent;
    std::optional<Lines> trailers;
  };

  explicit Http2Peer(bool is_server, const std::vector<nghttp2_settings_entry>& settings = {}) {
    nghttp2_session_callbacks* table = nullptr;
    nghttp2_session_callbacks_new(&table);
    nghttp2_session_callbacks_set_on_header_callback(table, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, on_frame);
    nghttp2_option* options = nullptr;
    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 1 << 20);
    (is_server ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(&session, table, this,
                                                                            options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(table);
    nghttp2_submit_settings(session, 0, settings.data(), settings.size());
  }
  Http2Peer(const Http2Peer&) = delete;
  Http2Peer& operator=(const Http2Peer&) = delete;
  ~Http2Peer() { nghttp2_session_del(session); }

  int request(Lines lines, bool has_body = false) {
    const std::vector<nghttp2_nv> pairs = pairs_of(lines);
    return nghttp2_submit_request(session, nullptr, pairs.data(), pairs.size(),
                                  has_body ? &provider_ : nullptr, nullptr);
  }
  void reply(int id, Lines lines, bool has_body = true) {
    const std::vector<nghttp2_nv> pairs = pairs_of(lines);
    if (lines.front().starts_with(":status: 1")) {
      nghttp2_submit_headers(session, 0, id, nullptr, pairs.data(), pairs.size(), nullptr);
    } else {
      nghttp2_submit_response(session, id, pairs.data(), pairs.size(),
                              has_body ? &provider_ : nullptr);
    }
  }
  void write(int id, std::string_view bytes) {
    streams[id].unsent += bytes;
    nghttp2_session_resume_data(session, id);
  }
  void end(int id, std::string_view bytes = {}, const Lines& trailers = {}) {
    streams[id].trailers = trailers;
    write(id, bytes);
  }
  void resume_reading(int id) {
    stalled.erase(id);
    nghttp2_session_consume_stream(session, id, streams[id].body.size());
  }

  std::string take_output() const {
    std::string output;
    const std::uint8_t* bytes = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(session, &bytes)) > 0;) {
      output += text_of(bytes, size);
    }
    return output;
  }
  bool receive(std::string_view bytes) const {
    return nghttp2_session_mem_recv(session, reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                    bytes.size()) >= 0;
  }

  nghttp2_session* session = nullptr;
  std::map<int, Stream> streams;
  std::set<int> stalled;  // streams whose window is not given back
  std::optional<std::uint32_t> goaway;

 private:
  static std::string text_of(const std::uint8_t* bytes, std::size_t size) {
    return {reinterpret_cast<const char*>(bytes), size};
  }

  static std::vector<nghttp2_nv> pairs_of(Lines& lines) {
    std::vector<nghttp2_nv> pairs;
    for (std::string& line : lines) {
      auto* const bytes = reinterpret_cast<std::uint8_t*>(line.data());
      const std::uint8_t marked = line.starts_with('!') ? 1 : 0;
      const std::size_t colon = line.find(": ");
      pairs.push_back({bytes + marked, bytes + colon + 2, colon - marked, line.size() - colon - 2,
                       static_cast<std::uint8_t>(marked * NGHTTP2_NV_FLAG_NO_INDEX)});
    }
    return pairs;
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                       const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                       std::size_t value_size, std::uint8_t flags, void* self) {
    static_cast<Http2Peer*>(self)->lines_.push_back(
        ((flags & NGHTTP2_NV_FLAG_NO_INDEX) != 0 ? "!" : "") + text_of(name, name_size) + ": " +
        text_of(value, value_size));
    return 0;
  }

  static int on_data(nghttp2_session* session, std::uint8_t /*flags*/, int id,
                     const std::uint8_t* data, std::size_t size, void* self) {
    auto& peer = *static_cast<Http2Peer*>(self);
    peer.streams[id].body += text_of(data, size);
    return peer.stalled.contains(id) ? nghttp2_session_consume_connection(session, size)
                                     : nghttp2_session_consume(session, id, size);
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    auto& peer = *static_cast<Http2Peer*>(self);
    const nghttp2_frame_hd& header = frame->hd;
    if (header.type == NGHTTP2_HEADERS) {
      peer.streams[header.stream_id].heads.push_back(std::exchange(peer.lines_, {}));
    }
    if (header.type == NGHTTP2_HEADERS || header.type == NGHTTP2_DATA) {
      peer.streams[header.stream_id].has_ended = (header.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    } else if (header.type == NGHTTP2_RST_STREAM) {
      peer.streams[header.stream_id].reset = frame->rst_stream.error_code;
    } else if (header.type == NGHTTP2_GOAWAY) {
      peer.goaway = frame->goaway.error_code;
    }
    return 0;
  }

  static ssize_t read(nghttp2_session* session, int id, std::uint8_t* buffer, std::size_t room,
                      std::uint32_t* flags, nghttp2_data_source* /*source*/, void* self) {
    Stream& stream = static_cast<Http2Peer*>(self)->streams[id];
    const std::size_t size = stream.unsent.copy(reinterpret_cast<char*>(buffer), room);
    stream.unsent.erase(0, size);
    if (stream.unsent.empty() && stream.trailers) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
      if (const std::vector<nghttp2_nv> pairs = pairs_of(*stream.trailers); !pairs.empty()) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_submit_trailer(session, id, pairs.data(), pairs.size());
      }
    } else if (size == 0) {
      return NGHTTP2_ERR_DEFERRED;
    }
    return static_cast<ssize_t>(size);
  }

  nghttp2_data_provider provider_{.read_callback = read};
  Lines lines_;
};

}  // namespace provost
