#include "base/http/parser.h"

#include <limits>
#include <utility>

#include <boost/beast/http/parser.hpp>

#include "base/http/problem.h"

namespace provost::http {
namespace {

namespace beast = boost::beast;

// Beast's own string body reserves the stated length at once. This one grows with what arrives.
// NOLINTBEGIN(readability-identifier-naming): Beast prescribes these names.
struct GrowingBody {
  using value_type = std::string;

  class reader {
   public:
    reader(auto& /*header*/, std::string& body) : body_(body) {}

    static void init(const boost::optional<std::uint64_t>& /*length*/, beast::error_code& error) {
      error = {};
    }
    std::size_t put(const boost::asio::const_buffer& bytes, beast::error_code& error) {
      error = {};
      body_.append(static_cast<const char*>(bytes.data()), bytes.size());
      return bytes.size();
    }
    static void finish(beast::error_code& error) { error = {}; }

   private:
    std::string& body_;
  };
};
// NOLINTEND(readability-identifier-naming)

Problem head_too_large() {
  return {431, "the HTTP header is larger than the limit of " + format_size(largest_head)};
}

template <bool IsRequest>
class BeastParser final : public Parser {
 public:
  explicit BeastParser(std::uint64_t largest_body, HeadTest is_exempt = {})
      : largest_body_(largest_body), is_exempt_(std::move(is_exempt)) {
    parser_.header_limit(largest_head);
    parser_.body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  void feed(std::string_view bytes) override {
    // Beast limits neither chunk extensions nor trailers, so it never sees much of them at once.
    while (!bytes.empty() && !parser_.is_done()) {
      const std::string_view part = bytes.substr(0, largest_head);
      bytes.remove_prefix(part.size());
      pending_ += part;
      pending_.erase(0, consume(pending_));
      if (!parser_.is_done() && pending_.size() > largest_head) {
        throw head_too_large();
      }
    }
    pending_ += bytes;
  }

  void feed_end() override {
    if (head_ && !parser_.is_done() && parser_.need_eof()) {
      beast::error_code only_leaves_it_incomplete;
      parser_.put_eof(only_leaves_it_incomplete);
    }
  }

  const std::optional<Head>& head() const override { return head_; }
  bool is_complete() const override { return parser_.is_done(); }
  bool has_begun() const override { return parser_.got_some(); }
  std::string take_body() override { return std::exchange(parser_.get().body(), {}); }
  std::string take_surplus() override { return std::exchange(pending_, {}); }

 private:
  std::size_t consume(std::string_view bytes) {
    std::size_t used = 0;
    beast::error_code error;
    while (used < bytes.size() && !parser_.is_done() && !error) {
      const std::size_t count =
          parser_.put(boost::asio::const_buffer(&bytes[used], bytes.size() - used), error);
      used += count;
      if (error && error != beast::http::error::need_more) {
        throw explain(error);
      }
      if (!head_) {
        advance_head(count);
      }
    }
    return used;
  }

  // Beast applies its limit to each call; the limit here is on all of the head.
  void advance_head(std::size_t count) {
    head_size_ += count;
    if (head_size_ > largest_head) {
      throw head_too_large();
    }
    if (parser_.is_header_done()) {
      head_ = copy_head();
      limit_body(*head_);
    }
  }

  void limit_body(const Head& head) {
    if (!head.has_body || (is_exempt_ && is_exempt_(head))) {
      return;
    }
    if (parser_.content_length().value_or(0) > largest_body_) {
      throw explain(beast::http::error::body_limit);
    }
    parser_.body_limit(largest_body_);
  }

  Head copy_head() const {
    const auto& message = parser_.get();
    Head head{.is_http_1_0 = message.version() < 11,
              .keep_alive = parser_.keep_alive(),
              .has_body = !parser_.is_done()};
    for (const auto& field : message) {
      head.fields.push_back({std::string(field.name_string()), std::string(field.value())});
    }
    if constexpr (IsRequest) {
      head.method = std::string(message.method_string());
      head.target = std::string(message.target());
    } else {
      head.status = static_cast<int>(message.result_int());
    }
    // Any other coding leaves it open where the message ends, or what its bytes mean.
    const std::optional<std::string> coding = head.field("Transfer-Encoding");
    if (coding && !equal_ignoring_case(*coding, "chunked")) {
      throw Problem(400, "the only Transfer-Encoding that is understood is chunked");
    }
    return head;
  }

  Problem explain(const beast::error_code& error) const {
    if (error == beast::http::error::header_limit) {
      return head_too_large();
    }
    if (error == beast::http::error::body_limit) {
      return {413, "the request body is larger than the limit of " + format_size(largest_body_)};
    }
    return {400, "the message is not valid HTTP/1.1: " + error.message()};
  }

  beast::http::parser<IsRequest, GrowingBody> parser_;
  std::uint64_t largest_body_;
  HeadTest is_exempt_;
  std::string pending_;
  std::size_t head_size_ = 0;
  std::optional<Head> head_;
};

}  // namespace

std::unique_ptr<Parser> Parser::for_request(std::uint64_t largest_body, HeadTest is_exempt) {
  return std::make_unique<BeastParser<true>>(largest_body, std::move(is_exempt));
}

std::unique_ptr<Parser> Parser::for_reply() {
  return std::make_unique<BeastParser<false>>(std::numeric_limits<std::uint64_t>::max());
}

}  // namespace provost::http
