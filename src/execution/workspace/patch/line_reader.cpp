#include "execution/workspace/patch/line_reader.h"

#include <algorithm>
#include <charconv>

#include "base/descriptor.h"
#include "base/error.h"
#include "execution/workspace/patch/patch_format.h"

namespace provost {
namespace {

constexpr std::uint64_t read_ahead = 64 * kibibyte;
constexpr std::size_t longest_line = largest_text_file + 2;

}  // namespace

std::string_view LineReader::peek() {
  std::size_t newline = buffer_.find('\n', start_);
  while (newline == std::string::npos) {
    buffer_.erase(0, std::exchange(start_, 0));
    const std::size_t searched = buffer_.size();
    if (searched > longest_line) {
      refuse("a line is longer than " + format_size(largest_text_file));
    }
    const std::uint64_t from = offset_ + searched;
    buffer_ += read_at(file_, from, std::min(read_ahead, end_ - from));
    if (buffer_.empty()) {
      return {};
    }
    if (buffer_.size() == searched) {
      refuse("it ends in the middle of a line");
    }
    newline = buffer_.find('\n', searched);
  }
  return std::string_view(buffer_).substr(start_, newline + 1 - start_);
}

std::string_view LineReader::take() {
  const std::string_view line = peek();
  if (line.empty()) {
    refuse("it ends too early");
  }
  start_ += line.size();
  offset_ += line.size();
  return line.substr(0, line.size() - 1);
}

std::optional<std::string_view> LineReader::take_after(std::string_view prefix) {
  if (!peek().starts_with(prefix)) {
    return std::nullopt;
  }
  return take().substr(prefix.size());
}

void LineReader::skip(std::uint64_t size) {
  if (size > end_ - offset_) {
    refuse("it ends too early");
  }
  offset_ += size;
  start_ = std::min<std::uint64_t>(start_ + size, buffer_.size());
}

void LineReader::refuse(std::string_view complaint) const {
  throw Error(ErrorKind::invalid, std::string(what_) + " is damaged near byte " +
                                      std::to_string(offset_) + ": " + std::string(complaint));
}

std::optional<std::uint64_t> take_number(std::string_view& text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) {
    return std::nullopt;
  }
  text.remove_prefix(end - text.begin());
  return number;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) {
    return false;
  }
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace provost
