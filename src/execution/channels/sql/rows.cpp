#include "execution/channels/sql/rows.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"
#include "execution/channels/errand.h"

namespace provost {
namespace {

constexpr double largest_exact_integer = 9007199254740991.0;
constexpr std::size_t room_for_counts = 128;
// The result must itself be readable inside other documents.
constexpr std::size_t deepest_cell = deepest_nesting - 12;

bool survives_reading(const json::value& value, std::size_t depth) {
  if (value.is_number()) {
    return std::abs(value.to_number<double>()) <= largest_exact_integer;
  }
  if (value.is_structured() && depth == deepest_cell) {
    return false;
  }
  if (const json::array* items = value.if_array()) {
    return std::ranges::all_of(*items,
                               [&](const auto& item) { return survives_reading(item, depth + 1); });
  }
  return !value.is_object() || std::ranges::all_of(value.get_object(), [&](const auto& member) {
    return survives_reading(member.value(), depth + 1);
  });
}

}  // namespace

std::string text_cell(std::string_view text) {
  return json::serialize(json::string_view(to_utf8(text)));
}

std::string decimal_cell(std::string_view digits) {
  const std::optional<double> number = parse_number<double>(digits);
  if (number && std::abs(*number) <= largest_exact_integer) {
    std::string_view plain = digits;
    if (plain.find('.') != std::string_view::npos) {
      plain = plain.substr(0, plain.find_last_not_of('0') + 1);
      plain.remove_suffix(plain.ends_with('.') ? 1 : 0);
    }
    std::array<char, 400> shortest{};
    const auto written =
        std::to_chars(shortest.begin(), shortest.end(), *number, std::chars_format::fixed);
    if (plain == std::string_view(shortest.data(), written.ptr)) {
      return std::string(plain);
    }
  }
  return text_cell(digits);
}

std::string float_cell(double number) {
  if (std::isnan(number)) {
    return text_cell("NaN");
  }
  if (std::isinf(number)) {
    return text_cell(number > 0 ? "Infinity" : "-Infinity");
  }
  return canonical_json(number);
}

std::string json_cell(std::string_view text) {
  // As a tree, a document takes many times the size of its text.
  if (text.size() > mebibyte || text != without_bom(text)) {
    return text_cell(text);
  }
  try {
    return survives_reading(parse_json(text, "a value"), 0) ? std::string(text) : text_cell(text);
  } catch (const Error&) {
    return text_cell(text);
  }
}

Rows::Rows(const std::vector<std::string>& columns, std::uint64_t max_rows) : max_rows_(max_rows) {
  std::set<std::string> given;
  for (const std::string& column : columns) {
    given.insert(text_cell(column));
  }
  std::set<std::string> taken;
  for (const std::string& column : columns) {
    std::string key = text_cell(column);
    for (int number = 2; taken.contains(key) || (number > 2 && given.contains(key)); ++number) {
      key = text_cell(std::string(column).append("_").append(std::to_string(number)));
    }
    taken.insert(key);
    keys_.push_back(std::move(key));
  }
  text_ = R"({"columns":[)" + join(keys_, ",") + R"(],"rows":[)";
  if (text_.size() > mebibyte) {
    throw Error(ErrorKind::too_large, "the names of the columns take more than 1 MiB");
  }
}

void Rows::add(const std::vector<std::string>& cells) {
  std::size_t size = text_.size() + room_for_counts;
  for (std::size_t index = 0; index < keys_.size(); ++index) {
    size += keys_[index].size() + cells.at(index).size() + 2;
  }
  if (is_cut_ || count_ == max_rows_ || size > largest_channel_output) {
    cut();
    return;
  }
  text_ += count_++ == 0 ? "{" : ",{";
  for (std::size_t index = 0; index < keys_.size(); ++index) {
    text_.append(index == 0 ? "" : ",").append(keys_[index]).append(":").append(cells[index]);
  }
  text_ += '}';
}

std::string Rows::finish(std::uint64_t affected_rows) && {
  text_.append(R"(],"row_count":)").append(std::to_string(count_));
  text_.append(R"(,"truncated":)").append(is_cut_ ? "true" : "false");
  text_.append(R"(,"affected_rows":)").append(std::to_string(affected_rows)).append("}");
  return std::move(text_);
}

}  // namespace provost
