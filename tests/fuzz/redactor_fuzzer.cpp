// The input is a piece size, two secrets and a text, with zero bytes between the last three.
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "control/secrets/redaction/redactor.h"
#include "control/secrets/redaction/spellings.h"

namespace provost {
namespace {

void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

std::string redact_in_pieces(const SharedPatterns& patterns, std::string_view text,
                             std::size_t piece_size, MaskStyle style) {
  std::string output;
  const Redactor::Sink sink = [&](std::string_view piece) {
    require(!piece.empty());
    output += piece;
  };
  Redactor redactor(patterns, style);
  for (std::size_t at = 0; at < text.size(); at += piece_size) {
    redactor.feed(text.substr(at, piece_size), sink);
  }
  redactor.finish(sink);
  return output;
}

void check(std::size_t piece_size, std::string_view text) {
  std::vector<NamedValue> secrets;
  for (const char* name : {"A", "B"}) {
    if (const auto end = text.substr(0, 256).find('\0'); end != std::string_view::npos) {
      secrets.push_back({name, std::string(text.substr(0, end))});
      text.remove_prefix(end + 1);
    }
  }
  std::string starred(text);
  for (const NamedValue& secret : secrets) {
    for (const std::string& spelling : spellings_of(secret.value)) {
      for (auto at = text.find(spelling); at != std::string::npos;
           at = text.find(spelling, at + 1)) {
        starred.replace(at, spelling.size(), spelling.size(), '*');
      }
    }
  }
  const auto patterns = std::make_shared<const SecretPatterns>(secrets);
  require(redact(patterns, text, MaskStyle::same_length) == starred);
  require(redact_in_pieces(patterns, text, piece_size, MaskStyle::label) == redact(patterns, text));
  require(redact_in_pieces(patterns, text, piece_size, MaskStyle::same_length).size() ==
          text.size());
}

}  // namespace
}  // namespace provost

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0) {
    provost::check(data[0] + 1U, {reinterpret_cast<const char*>(data) + 1, size - 1});
  }
  return 0;
}
