#include "api/e2b/envd/multipart.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/http/message.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost::e2b {
namespace {

constexpr std::size_t longest_part_head = 16 * kibibyte;
constexpr std::size_t longest_boundary = 70;

// Takes a value, in quotes or not, from the start of `rest`. Browsers do not escape backslashes.
std::string take_value(std::string_view& rest) {
  if (!rest.starts_with('"')) {
    const std::string_view value = rest.substr(0, rest.find(';'));
    rest.remove_prefix(value.size());
    return std::string(trim(value));
  }
  std::string value;
  for (rest.remove_prefix(1); !rest.empty() && rest.front() != '"'; rest.remove_prefix(1)) {
    if (rest.starts_with(R"(\\)") || rest.starts_with(R"(\")")) {
      rest.remove_prefix(1);
    }
    value += rest.front();
  }
  return value;
}

// The three characters that HTML's forms escape.
std::string unescaped(std::string name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> escapes{
      {{"%22", "\""}, {"%0A", "\n"}, {"%0D", "\r"}}};
  for (const auto& [escape, letter] : escapes) {
    for (std::size_t at = name.find(escape); at != std::string::npos; at = name.find(escape, at)) {
      name.replace(at, escape.size(), letter);
    }
  }
  return name;
}

}  // namespace

std::optional<std::string> parameter_of(std::string_view value, std::string_view name) {
  for (std::size_t start = value.find(';'); start != std::string_view::npos;
       start = value.find(';')) {
    value.remove_prefix(start + 1);
    const std::size_t equals = value.find('=');
    if (equals == std::string_view::npos) {
      break;
    }
    const bool is_wanted = http::equal_ignoring_case(trim(value.substr(0, equals)), name);
    value.remove_prefix(equals + 1);
    if (std::string found = take_value(value); is_wanted) {
      return found;
    }
  }
  return std::nullopt;
}

MultipartSplitter::MultipartSplitter(std::string_view content_type, Listener listener)
    : listener_(std::move(listener)) {
  const std::string boundary = parameter_of(content_type, "boundary").value_or("");
  if (boundary.empty() || boundary.size() > longest_boundary) {
    refuse_input("`Content-Type` needs a `boundary` of 1 to 70 characters");
  }
  delimiter_ = "\r\n--" + boundary;
}

void MultipartSplitter::feed(std::string_view bytes) {
  rest_ = held_.append(bytes);
  while (state_ != State::epilogue &&
         (state_ == State::after_delimiter ? take_head() : take_content())) {
  }
  held_.erase(0, state_ == State::epilogue ? held_.size() : held_.size() - rest_.size());
}

void MultipartSplitter::finish() const {
  if (state_ != State::epilogue) {
    refuse_input("the form ends before its last boundary");
  }
}

bool MultipartSplitter::take_content() {
  const auto* found = static_cast<const char*>(
      memmem(rest_.data(), rest_.size(), delimiter_.data(), delimiter_.size()));
  const std::size_t size = found != nullptr
                               ? found - rest_.data()
                               : rest_.size() - std::min(rest_.size(), delimiter_.size());
  if (state_ == State::content && size > 0) {
    listener_.content(rest_.substr(0, size));
  }
  rest_.remove_prefix(size);
  if (found == nullptr || rest_.size() < delimiter_.size() + 2) {
    return false;
  }
  rest_.remove_prefix(delimiter_.size());
  if (!rest_.starts_with("--") && !rest_.starts_with("\r\n")) {
    refuse_input("the form has its boundary in the middle of a part; choose another");
  }
  if (state_ == State::content) {
    listener_.end();
  }
  state_ = rest_.starts_with("--") ? State::epilogue : State::after_delimiter;
  return true;
}

bool MultipartSplitter::take_head() {
  constexpr std::string_view empty_line = "\r\n\r\n";
  constexpr std::string_view wanted = "content-disposition:";
  const std::size_t end = rest_.find(empty_line);
  if (std::min(end, rest_.size()) > longest_part_head) {
    refuse_input("the head of a part is longer than the limit of " +
                 format_size(longest_part_head));
  }
  if (end == std::string_view::npos) {
    return false;
  }
  std::string disposition;
  for (const std::string& line : split(rest_.substr(0, end), '\n')) {
    if (lower_case(line).starts_with(wanted)) {
      disposition = line;
    }
  }
  rest_.remove_prefix(end + empty_line.size());
  state_ = State::content;
  listener_.begin(parameter_of(disposition, "name").value_or(""),
                  unescaped(parameter_of(disposition, "filename").value_or("")));
  return true;
}

}  // namespace provost::e2b
