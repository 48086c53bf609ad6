#include "cli/flag_values.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

[[noreturn]] void refuse_value(std::string_view text, const std::string& complaint) {
  refuse_input(in_backticks(text) + " " + complaint);
}

template <class Number>
Number number_or_refuse(std::string_view text, const std::string& complaint) {
  const std::optional<Number> number = parse_number<Number>(text);
  if (!number) {
    refuse_value(text, complaint);
  }
  return *number;
}

}  // namespace

std::uint64_t parse_count(std::string_view text) {
  return number_or_refuse<std::uint64_t>(text, "is not a whole number");
}

double parse_fraction(std::string_view text) {
  return number_or_refuse<double>(text, "is not a number like 2 or 0.5");
}

std::uint64_t parse_mebibytes(std::string_view text) {
  const std::uint64_t bytes = parse_size(text);
  if (bytes < mebibyte) {
    refuse_value(text, "is less than 1M; write a size like 512M or 2GiB");
  }
  return bytes / mebibyte;
}

Offsets parse_offsets(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::uint64_t first = parse_count(text.substr(0, colon));
  return {first, colon == std::string_view::npos ? first : parse_count(text.substr(colon + 1))};
}

void add_pair(std::map<std::string, std::string>& pairs, const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0) {
    refuse_value(text, "is not NAME=VALUE");
  }
  pairs[text.substr(0, equals)] = text.substr(equals + 1);
}

std::size_t parse_index(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) {
    const std::vector<std::string> all(names.begin(), names.end());
    refuse_value(text, "is not one of: " + join(all, ", "));
  }
  return found - names.begin();
}

}  // namespace provost::cli
