#include "execution/gateway/relay/http1_writer.h"

#include <array>
#include <charconv>
#include <utility>

namespace provost {

void Http1Writer::write_head(const Http1Head& head) {
  const std::string_view version = head.is_http_1_0 ? "HTTP/1.0" : "HTTP/1.1";
  if (head.method.empty()) {
    outbox_.append(version).append(" ").append(std::to_string(head.status));
    outbox_.append(" ").append(head.reason);
  } else {
    outbox_.append(head.method).append(" ").append(head.target).append(" ").append(version);
  }
  outbox_ += "\r\n";
  write_fields(head.fields, head.paddings);
  is_chunked_ = head.framing == Framing::chunks;
}

void Http1Writer::begin_chunk(std::uint64_t size, std::string_view digits) {
  outbox_.append(digits).append("\r\n");
  chunk_left_ = size;
}

void Http1Writer::write_body(std::string_view bytes) {
  if (!is_chunked_ || bytes.empty()) {
    outbox_ += bytes;
    return;
  }
  if (chunk_left_ == 0) {
    std::array<char, 16> digits{};
    const char* const end = std::to_chars(digits.begin(), digits.end(), bytes.size(), 16).ptr;
    begin_chunk(bytes.size(), {digits.data(), end});
  }
  outbox_ += bytes;
  chunk_left_ -= bytes.size();
  // At once, since many readers hand a chunk over only when they have seen what ends it.
  if (chunk_left_ == 0) {
    outbox_ += "\r\n";
  }
}

void Http1Writer::write_end(const http::Fields& trailers) {
  if (std::exchange(is_chunked_, false)) {
    outbox_ += "0\r\n";
    write_fields(trailers, {});
  }
}

void Http1Writer::write_fields(const http::Fields& fields, const Paddings& paddings) {
  const Padding usual;
  std::map<std::string_view, std::size_t> written;
  for (const http::Field& field : fields) {
    const auto found = paddings.find(field.name);
    const bool is_known = found != paddings.end() && written[field.name] < found->second.size();
    const Padding& padding = is_known ? found->second[written[field.name]++] : usual;
    outbox_.append(field.name).append(":").append(padding.before);
    outbox_.append(field.value).append(padding.after).append("\r\n");
  }
  outbox_ += "\r\n";
}

}  // namespace provost
