// The one redactor: it masks secrets in a stream of bytes, however the stream was split.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "control/secrets/redaction/secret_patterns.h"

namespace provost {

enum class MaskStyle : std::uint8_t {
  // "[secret:NAME]" in place of each match; matches that overlap get one.
  label,
  // An asterisk for each byte, so that lengths and framing hold. A protocol may be waiting for the
  // last bytes, so up to three that might begin a secret are passed on at once; if they did begin
  // one, the rest of it is masked.
  same_length,
};

// Bytes that may begin a secret are held back until the next feed. What is held depends on no more
// than the first quarter of a secret, so watching for the delay cannot spell out the rest.
class Redactor {
 public:
  using Sink = std::function<void(std::string_view)>;

  // With null patterns all passes through.
  explicit Redactor(SharedPatterns patterns, MaskStyle style = MaskStyle::label)
      : patterns_(std::move(patterns)), style_(style) {}

  // For the bytes to come, and those held back.
  void use(SharedPatterns patterns) { patterns_ = std::move(patterns); }

  // The sink never gets an empty piece.
  void feed(std::string_view bytes, const Sink& sink);
  // Passes on what is held back. A new stream may follow.
  void finish(const Sink& sink);

  // The names of the secrets masked so far. A name is here before the sink gets its mask.
  const std::set<std::string>& found() const { return found_; }

 private:
  SharedPatterns patterns_;
  MaskStyle style_;
  std::set<std::string> found_;
};

std::string redact(const SharedPatterns& patterns, std::string_view text,
                   MaskStyle style = MaskStyle::label);

}  // namespace provost
