// Reads one HTTP/1.1 message from bytes, however they were split on the way.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/http/message.h"
#include "base/units.h"

namespace provost::http {

inline constexpr std::size_t largest_head = 16 * kibibyte;

class Parser {
 public:
  // The limit does not apply to a request for whose head `is_exempt` is true.
  using HeadTest = std::function<bool(const Head&)>;
  static std::unique_ptr<Parser> for_request(std::uint64_t largest_body, HeadTest is_exempt = {});
  static std::unique_ptr<Parser> for_reply();
  virtual ~Parser() = default;

  // Throws a Problem for a message that is malformed or over a limit.
  virtual void feed(std::string_view bytes) = 0;
  // The peer has closed. That completes a reply of no stated length.
  virtual void feed_end() = 0;

  // Nothing until all of the head has arrived.
  virtual const std::optional<Head>& head() const = 0;
  virtual bool is_complete() const = 0;
  virtual bool has_begun() const = 0;

  // The body bytes that arrived since the last call, without chunk framing.
  virtual std::string take_body() = 0;
  // What came after the end of the message.
  virtual std::string take_surplus() = 0;
};

}  // namespace provost::http
