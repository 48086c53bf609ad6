// The one redactor: it masks secrets in a stream of bytes, however the stream was split.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "control/secrets/redaction/secret_patterns.h"

namespace provost {

enum class MaskStyle : std::uint8_t {
  // "[secret:NAME]" in place of each match; matches that overlap get that of the first.
  label,
  // An asterisk for each byte, so that lengths and framing hold. A protocol may be waiting for the
  // last bytes, so up to three that might begin a secret are passed on at once; if they did begin
  // one, the rest of it is masked.
  same_length,
};

// Bytes that may begin a secret are held back until the next feed. What is held depends on no more
// than the first quarter of a secret, so watching for the delay cannot spell out the rest: see
// SecretPatterns::first_undecided.
class Redactor {
 public:
  using Sink = std::function<void(std::string_view)>;

  // With null patterns all passes through.
  explicit Redactor(SharedPatterns patterns, MaskStyle style = MaskStyle::label)
      : patterns_(std::move(patterns)), style_(style) {}

  // For the bytes to come, and those held back.
  void use(SharedPatterns patterns);

  // The sink never gets an empty piece.
  void feed(std::string_view bytes, const Sink& sink);
  // Passes on what is held back. A new stream may follow.
  void finish(const Sink& sink);

  // How many of the bytes fed have been passed on or masked, if a new Redactor that is fed the rest
  // would go on just as this one. Nothing in the middle of a mask.
  std::optional<std::uint64_t> restart_point() const {
    const bool is_within_mask = !masks_.empty() && masks_.front().begin < passed_until_;
    return is_within_mask ? std::nullopt : std::optional(passed_until_);
  }

  // The names of the secrets masked so far. A name is here before the sink gets its mask.
  const std::set<std::string>& found() const { return found_; }

 private:
  // Positions count from the start of the stream.
  struct Mask {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::string name;
  };

  std::string_view held() const { return std::string_view(buffer_).substr(buffer_start_); }
  void search(std::string_view bytes, std::uint64_t position);
  void note_found(const SecretPatterns::Spelling& longest);
  void add_mask(std::uint64_t begin, std::uint64_t end, const std::string& name);
  void pass_on(std::uint64_t until, std::string_view bytes, const Sink& sink);
  void pass_on_plain(std::uint64_t until, std::string_view bytes, const Sink& sink);
  void hold(std::size_t decided, std::string_view bytes);

  SharedPatterns patterns_;
  MaskStyle style_;
  SecretPatterns::SearchState state_ = 0;
  std::string buffer_;
  std::size_t buffer_start_ = 0;
  std::uint64_t held_from_ = 0;
  std::uint64_t passed_until_ = 0;  // with same_length, this may lie within what is held
  std::deque<Mask> masks_;          // in order and apart; a later match may still extend them
  std::set<const SecretPatterns::Spelling*> noted_;
  std::set<std::string> found_;
};

std::string redact(const SharedPatterns& patterns, std::string_view text,
                   MaskStyle style = MaskStyle::label);

}  // namespace provost
