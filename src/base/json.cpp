#include "base/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <set>
#include <vector>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/value_stack.hpp>

#include "base/error.h"
#include "base/text.h"

namespace provost {
namespace {

// Builds a value as Boost's own parser does, but stops at a duplicate key.
class StrictBuilder {
 public:
  static constexpr std::size_t max_object_size = json::object::max_size();
  static constexpr std::size_t max_array_size = json::array::max_size();
  static constexpr std::size_t max_key_size = json::string::max_size();
  static constexpr std::size_t max_string_size = json::string::max_size();
  using Code = boost::system::error_code;
  using Text = json::string_view;

  json::value release() { return stack_.release(); }
  const std::optional<std::string>& duplicate() const { return duplicate_; }

  bool on_document_begin(Code&) {
    return after([&] { stack_.reset(); });
  }
  static bool on_document_end(Code&) { return true; }
  bool on_object_begin(Code&) {
    return after([&] { keys_.emplace_back(); });
  }
  bool on_object_end(std::size_t size, Code&) {
    keys_.pop_back();
    return after([&] { stack_.push_object(size); });
  }
  static bool on_array_begin(Code&) { return true; }
  bool on_array_end(std::size_t size, Code&) {
    return after([&] { stack_.push_array(size); });
  }
  bool on_key_part(Text part, std::size_t, Code&) {
    return after([&] { key_ += part; });
  }
  bool on_key(Text part, std::size_t, Code& code) {
    key_ += part;
    if (!keys_.back().insert(key_).second) {
      duplicate_ = key_;
      code = json::error::syntax;
      return false;
    }
    stack_.push_key(key_);
    key_.clear();
    return true;
  }
  bool on_string_part(Text part, std::size_t, Code&) {
    return after([&] { stack_.push_chars(part); });
  }
  bool on_string(Text part, std::size_t, Code&) {
    return after([&] { stack_.push_string(part); });
  }
  static bool on_number_part(Text, Code&) { return true; }
  bool on_int64(std::int64_t value, Text, Code&) {
    return after([&] { stack_.push_int64(value); });
  }
  bool on_uint64(std::uint64_t value, Text, Code&) {
    return after([&] { stack_.push_uint64(value); });
  }
  bool on_double(double value, Text text, Code&) {
    // Boost 1.81 can be off in the last digit, which would change a canonical hash.
    std::from_chars(text.data(), text.data() + text.size(), value);
    return after([&] { stack_.push_double(value); });
  }
  bool on_bool(bool value, Code&) {
    return after([&] { stack_.push_bool(value); });
  }
  bool on_null(Code&) {
    return after([&] { stack_.push_null(); });
  }
  static bool on_comment_part(Text, Code&) { return true; }
  static bool on_comment(Text, Code&) { return true; }

 private:
  static bool after(const auto& step) {
    step();
    return true;
  }

  json::value_stack stack_;
  std::vector<std::set<std::string>> keys_;
  std::string key_;
  std::optional<std::string> duplicate_;
};

// ECMAScript's Number::toString, which RFC 8785 prescribes.
std::string canonical_number(double value) {
  if (!std::isfinite(value)) {
    throw Error(ErrorKind::invalid, "a number is too large for JSON");
  }
  if (value == 0) {
    return "0";
  }
  std::array<char, 40> buffer{};
  char* end =
      std::to_chars(buffer.begin(), buffer.end(), std::abs(value), std::chars_format::scientific)
          .ptr;
  char* mark = std::find(buffer.begin(), end, 'e');
  const int point = std::stoi(std::string(mark + 1, end)) + 1;
  std::string digits(buffer.begin(), mark);
  std::erase(digits, '.');
  const int count = static_cast<int>(digits.size());
  if (point >= count && point <= 21) {
    digits.append(point - count, '0');
  } else if (point > 0 && point <= 21) {
    digits.insert(point, ".");
  } else if (point > -6 && point <= 0) {
    digits.insert(0, "0." + std::string(-point, '0'));
  } else {
    digits.insert(1, count > 1 ? "." : "");
    digits += (point > 0 ? "e+" : "e-") + std::to_string(std::abs(point - 1));
  }
  return value < 0 ? "-" + digits : digits;
}

// Keys sort by UTF-16 code units. That differs from byte order only in that characters beyond
// U+FFFF (lead bytes F0-F4) come before U+E000-U+FFFF (lead bytes EE and EF).
int utf16_rank(char byte) {
  const int value = static_cast<unsigned char>(byte);
  return value == 0xEE || value == 0xEF ? value + 0x100 : value;
}

void write_canonical(const json::value& value, bool is_exact, std::string& text) {
  if (const json::object* object = value.if_object()) {
    std::vector<const json::key_value_pair*> members;
    for (const auto& member : *object) {
      members.push_back(&member);
    }
    std::ranges::sort(members, [](const auto* left, const auto* right) {
      return std::ranges::lexicographical_compare(left->key(), right->key(), {}, utf16_rank,
                                                  utf16_rank);
    });
    text += '{';
    for (const auto* member : members) {
      text += member == members.front() ? "" : ",";
      append_json_string(member->key(), text);
      text += ':';
      write_canonical(member->value(), is_exact, text);
    }
    text += '}';
  } else if (const json::array* array = value.if_array()) {
    text += '[';
    for (const json::value& item : *array) {
      text += &item == array->begin() ? "" : ",";
      write_canonical(item, is_exact, text);
    }
    text += ']';
  } else if (value.is_string()) {
    append_json_string(value.get_string(), text);
  } else if (is_exact ? value.is_double() : value.is_number()) {
    text += canonical_number(value.to_number<double>());
  } else {
    text += json::serialize(value);
  }
}

void write_pretty(const json::value& value, const std::string& margin, std::string& text) {
  const std::string inner = margin + "  ";
  if (value.is_object() && !value.get_object().empty()) {
    for (const auto& member : value.get_object()) {
      text += &member == value.get_object().begin() ? "{" : ",";
      text += inner + json::serialize(member.key()) + ": ";
      write_pretty(member.value(), inner, text);
    }
    text += margin + '}';
  } else if (value.is_array() && !value.get_array().empty()) {
    for (const json::value& item : value.get_array()) {
      text += &item == value.get_array().begin() ? "[" : ",";
      text += inner;
      write_pretty(item, inner, text);
    }
    text += margin + ']';
  } else {
    text += value.is_double() ? canonical_number(value.get_double()) : json::serialize(value);
  }
}

std::string position(std::string_view before) {
  const auto line = std::ranges::count(before, '\n') + 1;
  const std::size_t column = before.size() - (before.rfind('\n') + 1) + 1;
  return "line " + std::to_string(line) + ", column " + std::to_string(column);
}

}  // namespace

json::value parse_json(std::string_view text, std::string_view source) {
  text = without_bom(text);
  json::parse_options options;
  options.max_depth = deepest_nesting;
  json::basic_parser<StrictBuilder> parser(options);
  boost::system::error_code code;
  const std::size_t used = parser.write_some(false, text.data(), text.size(), code);
  if (!code && used == text.size()) {
    return parser.handler().release();
  }
  std::string cause = code ? code.message() : "text follows the value";
  if (const auto& key = parser.handler().duplicate()) {
    cause = "duplicate key " + in_backticks(*key);
  } else if (code == json::error::too_deep) {
    cause = "nested deeper than the limit of " + std::to_string(deepest_nesting) + " levels";
  }
  throw Error(ErrorKind::invalid, std::string(source) + " is not valid JSON: " + cause + " at " +
                                      position(text.substr(0, used)));
}

void append_json_string(std::string_view string, std::string& text) {
  unsigned needs_escapes = 0;
  for (const unsigned char byte : string) {
    needs_escapes |= static_cast<unsigned>(byte < ' ') | static_cast<unsigned>(byte == '"') |
                     static_cast<unsigned>(byte == '\\');
  }
  if (needs_escapes != 0) {
    text += json::serialize(json::string_view(string));
  } else {
    text += '"';
    text += string;
    text += '"';
  }
}

std::string canonical_json(const json::value& value) {
  std::string text;
  write_canonical(value, false, text);
  return text;
}

std::string exact_json(const json::value& value) {
  std::string text;
  write_canonical(value, true, text);
  return text;
}

std::string pretty_json(const json::value& value) {
  std::string text;
  write_pretty(value, "\n", text);
  return text;
}

}  // namespace provost
