// Tests bytes of any size against ContentConditions, as they stream by, with bounded memory.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "base/units.h"
#include "contract/check.h"
#include "contract/verdict.h"

namespace provost {

// `matches` is exact for lines up to this size. A longer line is searched in overlapping parts, and
// finding nothing in it is inconclusive.
inline constexpr std::size_t longest_matched_line = 8 * mebibyte;

// Throws `invalid` unless RE2 accepts it.
void validate_line_pattern(const std::string& pattern);

class ContentScan {
 public:
  struct Outcome {
    CheckStatus status = CheckStatus::inconclusive;
    std::string complaint;  // as in "does not contain `ok`"; empty if it passed
    std::string content_hash;
  };

  // `conditions` must outlive the scan.
  explicit ContentScan(const ContentConditions& conditions);
  ContentScan(const ContentScan&) = delete;
  ContentScan& operator=(const ContentScan&) = delete;
  ~ContentScan();

  void feed(std::string_view bytes);
  Outcome finish();

 private:
  class TextSearch;
  class LineSearch;

  const ContentConditions& conditions_;
  Sha256 hasher_;
  std::unique_ptr<TextSearch> wanted_;
  std::unique_ptr<TextSearch> unwanted_;
  std::unique_ptr<LineSearch> line_;
};

}  // namespace provost
