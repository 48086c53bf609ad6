#include "verifier/content_scan.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include <re2/re2.h>

#include "base/text.h"
#include "contract/validation.h"
#include "verifier/wording.h"

namespace provost {
namespace {

RE2::Options line_options() {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_never_nl(true);
  return options;
}

// Whether the pattern could tell one line from a run of lines: by \A, \z, \C or a flag turned off.
bool sees_beyond_line(const std::string& pattern) {
  return RE2::PartialMatch(pattern, RE2(R"(\\[AzC]|\(\?[a-zA-Z]*-)"));
}

}  // namespace

void validate_line_pattern(const std::string& pattern) {
  const RE2 compiled(pattern, line_options());
  if (!compiled.ok()) {
    refuse_input("`matches` needs an RE2 pattern, and " + quote(pattern) +
                 " is none: " + abbreviate(printable(compiled.error()), 200));
  }
}

class ContentScan::TextSearch {
 public:
  explicit TextSearch(std::string_view text) : text_(text) {}

  void feed(std::string_view bytes) {
    if (found_) {
      return;
    }
    window_ += bytes;
    found_ = memmem(window_.data(), window_.size(), text_.data(), text_.size()) != nullptr;
    // What stays could be the start of a match that the next bytes complete.
    window_.erase(0, window_.size() - std::min(window_.size(), text_.size() - 1));
  }

  bool found() const { return found_; }

 private:
  std::string_view text_;
  std::string window_;
  bool found_ = false;
};

class ContentScan::LineSearch {
 public:
  explicit LineSearch(const std::string& pattern)
      : pattern_("(?m)" + pattern, line_options()), line_by_line_(sees_beyond_line(pattern)) {}

  void feed(std::string_view bytes) {
    if (found_) {
      return;
    }
    const std::size_t last_break = bytes.rfind('\n');
    if (last_break != std::string::npos) {
      pending_ += bytes.substr(0, last_break);
      search_lines();
      bytes.remove_prefix(last_break + 1);
    }
    pending_ += bytes;
    if (pending_.size() > longest_matched_line) {
      search_part_of_line();
    }
  }

  void finish() {
    if (!found_ && !pending_.empty()) {
      search_lines();
    }
  }

  bool found() const { return found_; }
  bool met_long_line() const { return met_long_line_; }

 private:
  // RE2 takes the bytes around [start, end) as context, so ^, $ and \b do not match at a cut.
  void search(std::string_view text, std::size_t start, std::size_t end) {
    found_ = found_ ||
             pattern_.Match({text.data(), text.size()}, start, end, RE2::UNANCHORED, nullptr, 0);
  }

  // One search of many lines is far quicker than one for each, and never_nl keeps it the same.
  void search_lines() {
    std::string_view rest = pending_;
    while (!found_) {
      const std::string_view part = line_by_line_ ? rest.substr(0, rest.find('\n')) : rest;
      search(part, std::exchange(context_, 0), part.size());
      if (part.size() == rest.size()) {
        break;
      }
      rest.remove_prefix(part.size() + 1);
    }
    pending_.clear();
  }

  void search_part_of_line() {
    search(pending_, context_, pending_.size() - 1);
    pending_.erase(0, pending_.size() - (longest_matched_line / 8));
    context_ = 1;
    met_long_line_ = true;
  }

  RE2 pattern_;
  bool line_by_line_;
  std::string pending_;      // the line that has not ended yet
  std::size_t context_ = 0;  // 1 if its start has been dropped
  bool found_ = false;
  bool met_long_line_ = false;
};

ContentScan::ContentScan(const ContentConditions& conditions) : conditions_(conditions) {
  if (conditions.contains) {
    wanted_ = std::make_unique<TextSearch>(*conditions.contains);
  }
  if (conditions.not_contains) {
    unwanted_ = std::make_unique<TextSearch>(*conditions.not_contains);
  }
  if (conditions.matches) {
    validate_line_pattern(*conditions.matches);
    line_ = std::make_unique<LineSearch>(*conditions.matches);
  }
}

ContentScan::~ContentScan() = default;

void ContentScan::feed(std::string_view bytes) {
  hasher_.update(bytes);
  if (wanted_) {
    wanted_->feed(bytes);
  }
  if (unwanted_) {
    unwanted_->feed(bytes);
  }
  if (line_) {
    line_->feed(bytes);
  }
}

ContentScan::Outcome ContentScan::finish() {
  const std::string hash = hasher_.hash();
  std::vector<std::string> complaints;
  if (conditions_.contains && !wanted_->found()) {
    complaints.push_back("does not contain " + quote(*conditions_.contains));
  }
  if (conditions_.not_contains && unwanted_->found()) {
    complaints.push_back("contains " + quote(*conditions_.not_contains));
  }
  if (conditions_.content_hash && hash != *conditions_.content_hash) {
    complaints.push_back("has the hash " + hash + ", not " + *conditions_.content_hash);
  }
  if (conditions_.matches) {
    line_->finish();
    if (!line_->found() && !line_->met_long_line()) {
      complaints.push_back("has no line that matches " + quote(*conditions_.matches));
    } else if (!line_->found() && complaints.empty()) {
      return {CheckStatus::inconclusive,
              "has a line over " + format_size(longest_matched_line) + ", which " +
                  quote(*conditions_.matches) + " cannot be matched against as a whole",
              hash};
    }
  }
  return {complaints.empty() ? CheckStatus::passed : CheckStatus::failed, join(complaints, " and "),
          hash};
}

}  // namespace provost
