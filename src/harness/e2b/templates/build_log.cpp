#include "harness/e2b/templates/build_log.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace provost::e2b {
namespace {

constexpr std::size_t longest_log_line = 4 * kibibyte;
constexpr std::size_t most_log_lines = 20'000;
constexpr std::size_t most_log_bytes = 4 * mebibyte;
constexpr std::size_t lines_of_a_page = 2000;
constexpr std::size_t lines_of_a_failure = 20;

}  // namespace

std::vector<LogLine> page_of(const std::vector<LogLine>& lines, std::size_t offset) {
  const std::size_t first = std::min(offset, lines.size());
  const auto page =
      std::span(lines).subspan(first, std::min(lines.size() - first, lines_of_a_page));
  return {page.begin(), page.end()};
}

void BuildLog::begin_step(std::string step) {
  const std::scoped_lock lock(mutex_);
  end_line();
  last_output_.clear();
  step_ = std::move(step);
}

void BuildLog::note(std::string_view message, const std::string& level) {
  const std::scoped_lock lock(mutex_);
  end_line();
  lines_.push_back({now(), level, to_utf8(message), step_});
}

void BuildLog::add_output(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  for (const char byte : bytes) {
    const bool is_break = byte == '\n' || byte == '\r';
    const bool is_mid_character = (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
    if (is_break || unfinished_.size() >= longest_log_line + (is_mid_character ? 3 : 0)) {
      end_line();
    }
    if (!is_break) {
      unfinished_ += byte;
    }
  }
}

void BuildLog::end_line() {
  if (unfinished_.empty()) {
    return;
  }
  output_bytes_ += unfinished_.size();
  if (last_output_.size() == lines_of_a_failure) {
    last_output_.pop_front();
  }
  last_output_.push_back({now(), "info", to_utf8(unfinished_), step_});
  unfinished_.clear();
  if (lines_.size() < most_log_lines && output_bytes_ <= most_log_bytes) {
    lines_.push_back(last_output_.back());
  } else if (!is_full_) {
    is_full_ = true;
    lines_.push_back(
        {now(), "warn", "further output is left out here; `provost op logs` has all of it", step_});
  }
}

std::string BuildLog::step() const {
  const std::scoped_lock lock(mutex_);
  return step_;
}

std::vector<LogLine> BuildLog::last_output() {
  const std::scoped_lock lock(mutex_);
  end_line();
  return {last_output_.begin(), last_output_.end()};
}

std::vector<LogLine> BuildLog::page(std::size_t offset) const {
  const std::scoped_lock lock(mutex_);
  return page_of(lines_, offset);
}

StoredLog BuildLog::whole() const {
  const std::scoped_lock lock(mutex_);
  return {lines_};
}

}  // namespace provost::e2b
