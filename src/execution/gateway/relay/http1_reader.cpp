#include "execution/gateway/relay/http1_reader.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>

#include "base/http/problem.h"
#include "execution/gateway/relay/admission.h"
#include "execution/gateway/relay/header_fields.h"

namespace provost {
namespace {

namespace beast = boost::beast;
using beast::error_code;

// Far enough below 2^63 that no peer's arithmetic wraps around.
constexpr std::uint64_t largest_body = std::uint64_t{1} << 52;

// Both point into a whole line, unless the value was folded. Servers differ in how they trim, so
// the fields that route and frame a message get the usual padding.
Padding padding_of(beast::http::field field, beast::string_view name, beast::string_view value) {
  using Name = beast::http::field;
  const auto blanks_at = [](const char* at) { return std::string(at, std::strspn(at, " \t")); };
  const char* const after_colon = name.end() + 1;
  std::string before = blanks_at(after_colon);
  if (value.data() != after_colon + before.size() || field == Name::host ||
      field == Name::content_length || field == Name::transfer_encoding) {
    return {};
  }
  return {std::move(before), blanks_at(value.end())};
}

// Leaves what Beast finds in one message in the reader's public members.
template <bool IsRequest>
class MessageParser final : public beast::http::basic_parser<IsRequest> {
 public:
  explicit MessageParser(Http1Reader& reader) : reader_(reader), fields_(&reader.head.fields) {
    reader.head = {};
    reader.trailers.clear();
    this->header_limit(2 * largest_relayed_head);  // the reader's own limit comes first
    this->body_limit(largest_body);
    this->skip(!IsRequest && reader.answers_head_request);
  }

 private:
  void on_request_impl(beast::http::verb /*verb*/, beast::string_view method,
                       beast::string_view target, int version, error_code& /*error*/) override {
    reader_.head.method = std::string(method);
    reader_.head.target = std::string(target);
    reader_.head.is_http_1_0 = version < 11;
  }
  void on_response_impl(int status, beast::string_view reason, int version,
                        error_code& /*error*/) override {
    reader_.head.status = status;
    reader_.head.reason = std::string(reason);
    reader_.head.is_http_1_0 = version < 11;
  }
  void on_field_impl(beast::http::field field, beast::string_view name, beast::string_view value,
                     error_code& /*error*/) override {
    fields_->push_back({std::string(name), std::string(value)});
    paddings_.push_back(padding_of(field, name, value));
  }
  void on_header_impl(error_code& /*error*/) override {
    if (std::ranges::any_of(paddings_, [](const Padding& one) { return one != Padding(); })) {
      for (std::size_t at = 0; at < paddings_.size(); ++at) {
        reader_.head.paddings[reader_.head.fields[at].name].push_back(std::move(paddings_[at]));
      }
    }
    fields_ = &reader_.trailers;
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  std::size_t on_body_impl(beast::string_view body, error_code& /*error*/) override {
    reader_.body = {body.data(), body.size()};
    return body.size();
  }
  void on_chunk_header_impl(std::uint64_t size, beast::string_view /*extensions*/,
                            error_code& /*error*/) override {
    reader_.chunk_size = size;
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, beast::string_view body,
                                 error_code& error) override {
    return on_body_impl(body, error);
  }
  void on_finish_impl(error_code& /*error*/) override {}

  Http1Reader& reader_;
  http::Fields* fields_;
  std::vector<Padding> paddings_;  // one for each field
};

bool is_plain_number(std::string_view text) {
  // Some servers read a leading zero as octal.
  return text.find_first_not_of("0123456789") == std::string_view::npos &&
         (text == "0" || !text.starts_with('0'));
}

// Beast is given whole lines only. Left to itself it limits neither chunk extensions nor trailers,
// and it overlooks a bare line feed until the head is complete.
template <bool IsRequest>
class BeastReader final : public Http1Reader {
 public:
  Http1Part next(std::string_view& bytes) override {
    if (parser_ && parser_->is_done()) {
      parser_.reset();
      place_ = Place::first_line;
      return Http1Part::end;
    }
    if (place_ == Place::body) {
      return read_body(bytes);
    }
    while (gather_line(bytes)) {
      if (const std::optional<Http1Part> part = take_line()) {
        return *part == Http1Part::end ? next(bytes) : *part;
      }
    }
    return Http1Part::needs_more;
  }

  bool is_in_message() const override { return parser_ || !lines_.empty(); }

 private:
  enum class Place : std::uint8_t { first_line, fields, body, after_chunk, chunk_line, trailers };

  static constexpr std::string_view message = IsRequest ? "the request" : "the server's reply";

  static http::Problem malformed(const std::string& fault) {
    return {400, std::string(message) + " is not valid HTTP/1.1: " + fault};
  }

  bool gather_line(std::string_view& bytes) {
    const std::size_t end = bytes.find('\n');
    const std::string_view part = bytes.substr(0, end == std::string_view::npos ? end : end + 1);
    if (parsed_size_ + lines_.size() + part.size() > largest_relayed_head) {
      throw http::Problem(431, head_too_large(message));
    }
    lines_ += part;
    bytes.remove_prefix(part.size());
    if (end != std::string_view::npos && !lines_.ends_with("\r\n")) {
      throw malformed("a line ends without a carriage return");
    }
    return end != std::string_view::npos;
  }

  std::optional<Http1Part> take_line() {
    const bool is_empty_line = lines_ == "\r\n" || lines_.ends_with("\n\r\n");
    switch (place_) {
      case Place::first_line:
        if (is_empty_line) {
          lines_.clear();
        } else {
          take_first_line();
        }
        return std::nullopt;
      case Place::fields:
        return is_empty_line ? std::optional(take_fields()) : std::nullopt;
      case Place::after_chunk:
        if (!is_empty_line) {
          throw malformed("a chunk is longer than it says");
        }
        place_ = Place::chunk_line;  // Beast wants this line break together with the next line
        return std::nullopt;
      case Place::chunk_line:
        return take_chunk_line();
      default:
        if (!is_empty_line) {
          return std::nullopt;
        }
        parse_all_lines();
        return Http1Part::end;
    }
  }

  void take_first_line() {
    // Clients accept a status without the space that should follow it; Beast does not.
    constexpr std::string_view bare_status = "HTTP/1.1 200\r\n";
    if (!IsRequest && lines_.size() == bare_status.size()) {
      lines_.insert(lines_.size() - 2, " ");
    }
    parser_.emplace(*this);
    if (parse(lines_) != lines_.size()) {
      throw malformed("the first line is incomplete");
    }
    parsed_size_ = lines_.size();
    lines_.clear();
    place_ = Place::fields;
  }

  Http1Part take_fields() {
    parse_all_lines();
    if (!parser_->is_header_done()) {
      throw malformed("the header is incomplete");
    }
    check_framing();
    head.keep_alive = parser_->keep_alive();
    head.has_body = !parser_->is_done();
    if (head.has_body && parser_->chunked()) {
      head.framing = Framing::chunks;
    } else if (head.has_body) {
      head.framing = parser_->need_eof() ? Framing::until_close : Framing::length;
    }
    is_chunked_ = head.framing == Framing::chunks;
    place_ = is_chunked_ ? Place::chunk_line : Place::body;
    return Http1Part::head;
  }

  void check_framing() const {
    const std::optional<std::string> length = field_value(head.fields, "Content-Length");
    const std::optional<std::string> coding = field_value(head.fields, "Transfer-Encoding");
    if (coding && !http::equal_ignoring_case(*coding, "chunked")) {
      throw malformed("the only Transfer-Encoding that is understood is chunked");
    }
    if (coding && (length || head.is_http_1_0)) {
      throw malformed("Transfer-Encoding goes with neither Content-Length nor HTTP/1.0");
    }
    if (IsRequest && length && !is_plain_number(*length)) {
      throw malformed("Content-Length must be one plain number");
    }
    if (!IsRequest && head.status < 100) {
      throw malformed("the status is below 100");
    }
  }

  std::optional<Http1Part> take_chunk_line() {
    // Beast takes the last chunk only together with the trailers.
    if (parse(lines_) == 0) {
      place_ = Place::trailers;
      return std::nullopt;
    }
    const std::size_t start = lines_.find_first_not_of("\r\n0");
    chunk_digits = lines_.substr(start, std::strspn(&lines_[start], "0123456789abcdefABCDEF"));
    lines_.clear();
    chunk_left_ = chunk_size;
    place_ = Place::body;
    return Http1Part::chunk;
  }

  Http1Part read_body(std::string_view& bytes) {
    if (bytes.empty()) {
      return Http1Part::needs_more;
    }
    bytes.remove_prefix(parse(bytes));
    if (is_chunked_) {
      chunk_left_ -= body.size();
      place_ = chunk_left_ == 0 ? Place::after_chunk : Place::body;
    }
    return Http1Part::body;
  }

  void parse_all_lines() {
    if (parse(lines_) != lines_.size()) {
      throw malformed("a line is incomplete");
    }
    lines_.clear();
    parsed_size_ = 0;
  }

  std::size_t parse(std::string_view bytes) {
    error_code error;
    const std::size_t used =
        parser_->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
    if (error && error != beast::http::error::need_more) {
      throw malformed(error.message());
    }
    return used;
  }

  std::optional<MessageParser<IsRequest>> parser_;
  Place place_ = Place::first_line;
  std::string lines_;            // not yet parsed
  std::size_t parsed_size_ = 0;  // of an incomplete head
  bool is_chunked_ = false;
  std::uint64_t chunk_left_ = 0;
};

}  // namespace

std::unique_ptr<Http1Reader> Http1Reader::for_requests() {
  return std::make_unique<BeastReader<true>>();
}

std::unique_ptr<Http1Reader> Http1Reader::for_replies() {
  return std::make_unique<BeastReader<false>>();
}

}  // namespace provost
