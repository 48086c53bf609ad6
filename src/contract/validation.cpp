#include "contract/validation.h"

#include <algorithm>
#include <cctype>

#include <climits>

#include "base/error.h"
#include "base/glob.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t longest_name = 128;
constexpr std::size_t most_globs = 256;
constexpr Duration longest_timeout = std::chrono::days(7);

[[noreturn]] void refuse_value(std::string_view what, std::string_view value,
                               std::string_view complaint) {
  refuse_input(std::string(what) + " " + in_backticks(value) + " " + std::string(complaint));
}

bool is_alphanumeric(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

}  // namespace

void refuse_input(const std::string& complaint) {
  throw Error(ErrorKind::invalid, complaint);
}

bool is_valid_name(std::string_view name) {
  const auto is_allowed = [](char letter) {
    return is_alphanumeric(letter) || std::string_view("._:-").find(letter) != std::string::npos;
  };
  return !name.empty() && name.size() <= longest_name && is_alphanumeric(name.front()) &&
         std::ranges::all_of(name, is_allowed);
}

void validate_name(std::string_view name, std::string_view what) {
  if (!is_valid_name(name)) {
    refuse_value(what, name,
                 "must be 1 to 128 letters, digits or . _ : - and start with a letter or digit");
  }
}

void validate_text(std::string_view text, std::size_t longest, std::string_view what) {
  if (text.size() > longest) {
    refuse_value(what, text, "is longer than the limit of " + std::to_string(longest) + " bytes");
  }
  if (text.find('\0') != std::string_view::npos) {
    refuse_value(what, text, "contains a NUL byte");
  }
}

void validate_workspace_path(std::string_view path, std::string_view what) {
  validate_text(path, PATH_MAX - 1, what);
  const std::vector<std::string> parts = split(path, '/');
  if (path.empty() || join(parts, "/") != path || std::ranges::count(parts, "..") > 0 ||
      std::ranges::count(parts, ".") > 0) {
    refuse_value(what, path, "must be a plain path inside the workspace, like src/main.c");
  }
}

void validate_absolute_path(std::string_view path, std::string_view what) {
  validate_text(path, PATH_MAX - 1, what);
  if (!path.starts_with('/')) {
    refuse_value(what, path, "must be an absolute path");
  }
}

void validate_count(std::size_t count, std::size_t most, std::string_view what) {
  if (count > most) {
    refuse_input(std::to_string(count) + " " + std::string(what) + " are more than the limit of " +
                 std::to_string(most));
  }
}

void validate_globs(const std::vector<std::string>& patterns, std::string_view what) {
  validate_count(patterns.size(), most_globs, what);
  compile_globs(patterns);
}

void validate_timeout(Duration timeout) {
  if (timeout <= Duration::zero() || timeout > longest_timeout) {
    refuse_input("a timeout must be from 1ms to " + format_duration(longest_timeout));
  }
}

}  // namespace provost
