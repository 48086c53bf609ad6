#include "control/capabilities/placeholders.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/encoding.h"
#include "base/http/url.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

// The size of the name that `text` starts with, if a closing brace follows it; otherwise 0.
std::size_t size_of_name(std::string_view text) {
  const auto is_part = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter == '-';
  };
  const auto size =
      static_cast<std::size_t>(std::ranges::find_if_not(text, is_part) - text.begin());
  const bool starts_well =
      size > 0 && (std::isalpha(static_cast<unsigned char>(text[0])) != 0 || text[0] == '_');
  return starts_well && text.substr(size).starts_with('}') ? size : 0;
}

std::string text_of_value(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : exact_json(value);
}

[[noreturn]] void refuse_value(const std::string& name, std::string_view complaint) {
  refuse_input(("the value of {" + name + "} ").append(complaint));
}

bool has_control_byte(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; });
}

// The quote within which the text ends, or 0.
char open_quote(std::string_view text, std::string_view quotes, bool has_backslashes) {
  char open = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (open != 0 && has_backslashes && open != '`' && text[at] == '\\') {
      ++at;
    } else if (open == 0 && quotes.find(text[at]) != std::string_view::npos) {
      open = text[at];
    } else if (open == text[at]) {
      open = 0;
    }
  }
  return open;
}

// Some servers decode a path before they resolve its dots.
bool has_dot_segment(std::string value) {
  std::ranges::replace(value, '\\', '/');
  return std::ranges::any_of(split(value, '/'), [](const std::string& segment) {
    return segment.find_first_not_of('.') == std::string::npos || segment.starts_with("..;");
  });
}

}  // namespace

std::vector<TextPiece> pieces_of(std::string_view text) {
  std::vector<TextPiece> pieces;
  const auto add_literal = [&](std::string_view literal) {
    if (pieces.empty() || pieces.back().is_placeholder) {
      pieces.emplace_back();
    }
    pieces.back().text += literal;
  };
  while (!text.empty()) {
    const std::size_t doubled = text.starts_with("{{") ? size_of_name(text.substr(2)) : 0;
    const std::size_t single = text.starts_with('{') ? size_of_name(text.substr(1)) : 0;
    if (doubled > 0 && text.substr(2 + doubled).starts_with("}}")) {
      add_literal(text.substr(1, doubled + 2));
      text.remove_prefix(doubled + 4);
    } else if (single > 0) {
      pieces.push_back({std::string(text.substr(1, single)), true});
      text.remove_prefix(single + 2);
    } else {
      const std::string_view plain = text.substr(0, text.find('{', 1));
      add_literal(plain);
      text.remove_prefix(plain.size());
    }
  }
  return pieces;
}

std::optional<std::string> sole_placeholder(std::string_view text) {
  const bool is_sole =
      text.size() > 2 && text.starts_with('{') && size_of_name(text.substr(1)) + 2 == text.size();
  return is_sole ? std::optional<std::string>(text.substr(1, text.size() - 2)) : std::nullopt;
}

Variables::Variables(const JsonText& arguments) {
  if (!arguments.empty()) {
    values_ = parse_json(arguments.text, "the arguments").as_object();
  }
}

Variables Variables::for_trial(std::function<void(const std::string&)> on_use) {
  Variables variables;
  variables.on_use_ = std::move(on_use);
  return variables;
}

void Variables::set(const std::string& name, std::string_view text) {
  values_[name] = text;
}

void Variables::set(const std::string& name, const JsonText& value) {
  if (!value.empty()) {
    values_[name] = parse_json(value.text, name);
  }
}

const json::value* Variables::find(const std::string& name) const {
  if (on_use_) {
    static const json::value zero = 0;
    on_use_(name);
    return &zero;
  }
  const std::vector<std::string> path = split(name, '.');
  const json::value* found = values_.if_contains(path.front());
  for (std::size_t step = 1; step < path.size() && found != nullptr; ++step) {
    if (const json::array* items = found->if_array()) {
      found = items->if_contains(parse_number<std::size_t>(path[step]).value_or(items->size()));
    } else {
      found = found->is_object() ? found->get_object().if_contains(path[step]) : nullptr;
    }
  }
  return found;
}

const json::value& Variables::at(const std::string& name) const {
  const json::value* found = find(name);
  if (found == nullptr) {
    throw MissingValue(name);
  }
  return *found;
}

Variables Variables::without_omissions() const {
  Variables strict = *this;
  strict.may_omit_ = false;
  return strict;
}

bool Variables::lacks(std::string_view text) const {
  const std::optional<std::string> name = sole_placeholder(text);
  // Leaving out what Provost itself should know could widen a query.
  return may_omit_ && name && find(*name) == nullptr && !is_reserved_variable(*name);
}

std::string Variables::fill(std::string_view text, const Escape& escape) const {
  std::string filled;
  for (const TextPiece& piece : pieces_of(text)) {
    filled += piece.is_placeholder ? escape(filled, piece.text, text_of_value(at(piece.text)))
                                   : piece.text;
  }
  return filled;
}

std::string Variables::fill_text(std::string_view text) const {
  return fill(text, [](const auto&, const auto&, std::string value) { return value; });
}

std::string Variables::fill_header(std::string_view text) const {
  return fill(text, [](const auto&, const std::string& name, std::string value) {
    if (has_control_byte(value)) {
      refuse_value(name, "has a line break or another control character, and goes in a header");
    }
    return value;
  });
}

std::string Variables::fill_url(std::string_view text) const {
  const std::size_t query = std::min(text.find('?'), text.size());
  std::string url = fill(
      text.substr(0, query),
      [](const std::string& so_far, const std::string& name, const std::string& value) {
        if (std::ranges::count(so_far, '/') < 3) {
          refuse_input("{" + name + "} is in the URL's host or port, which must be fixed");
        }
        if (value.empty() || has_dot_segment(value)) {
          refuse_value(name, "is empty or has a part that is only dots, and goes in a URL's path");
        }
        return http::percent_encode(value);
      });
  char separator = '?';
  for (const std::string& member : split(text.substr(std::min(query + 1, text.size())), '&')) {
    if (!lacks(std::string_view(member).substr(member.find('=') + 1))) {
      url += std::exchange(separator, '&');
      url += fill(member, [](const auto&, const auto&, const std::string& value) {
        return http::percent_encode(value);
      });
    }
  }
  return url;
}

std::string Variables::fill_word(std::string_view text, bool may_start_with_dash) const {
  return fill(text, [&](const std::string& so_far, const std::string& name, std::string value) {
    if (value.find('\0') != std::string::npos) {
      refuse_value(name, "has a NUL byte, and goes in a command");
    }
    if (so_far.empty() && value.starts_with('-') && !may_start_with_dash) {
      refuse_value(name, "starts with a dash, so the command could take it for an option");
    }
    return value;
  });
}

std::string Variables::fill_promql(std::string_view text) const {
  return fill(text, [](const std::string& so_far, const std::string& name, std::string value) {
    const char quote = open_quote(so_far, "\"'`", true);
    if (quote == '"') {
      value = json::serialize(json::string(value));
      return value.substr(1, value.size() - 2);
    }
    if (quote != 0) {
      refuse_input("{" + name + "} must stand between double quotes in PromQL");
    }
    if (value.empty() || std::isdigit(static_cast<unsigned char>(value[0])) == 0 ||
        value.find_first_not_of("0123456789.smhd") != std::string::npos) {
      refuse_value(name, "must be a number or a duration, as it is not between double quotes");
    }
    return value;
  });
}

std::string Variables::fill_selector(std::string_view text) const {
  return fill(text, [](const auto&, const std::string& name, const std::string& value) {
    if (value.empty() || has_control_byte(value)) {
      refuse_value(name, "is empty or has a control character, and goes in a selector");
    }
    std::string escaped;
    for (const char letter : value) {
      const auto byte = static_cast<unsigned char>(letter);
      if (byte >= 0x80) {
        escaped += letter;
      } else {
        escaped.append("\\").append(to_hex(std::string(1, letter))).append(" ");
      }
    }
    return escaped;
  });
}

std::string Variables::fill_keystrokes(std::string_view text) const {
  return fill(text, [](const auto&, const std::string& name, std::string value) {
    if (has_control_byte(value)) {
      refuse_value(name,
                   "has a line break or another control character, and is typed on a desktop");
    }
    return value;
  });
}

json::value Variables::fill_value(const json::value& pattern) const {
  if (const json::string* text = pattern.if_string()) {
    const std::optional<std::string> name = sole_placeholder(*text);
    return name ? at(*name) : json::value(fill_text(*text));
  }
  if (const json::array* items = pattern.if_array()) {
    json::array filled;
    for (const json::value& item : *items) {
      filled.push_back(fill_value(item));
    }
    return filled;
  }
  if (const json::object* members = pattern.if_object()) {
    json::object filled;
    for (const auto& [key, item] : *members) {
      if (!item.is_string() || !lacks(item.get_string())) {
        filled[key] = fill_value(item);
      }
    }
    return filled;
  }
  return pattern;
}

JsonText Variables::fill_json(const JsonText& pattern) const {
  return pattern.empty() ? pattern
                         : JsonText{exact_json(fill_value(parse_json(pattern.text, "JSON")))};
}

std::string Variables::fill_sql(std::string_view text, std::vector<JsonText>& parameters) const {
  std::string statement;
  for (const TextPiece& piece : pieces_of(text)) {
    if (!piece.is_placeholder) {
      statement += piece.text;
      continue;
    }
    if (open_quote(statement, "'\"", false) != 0) {
      refuse_input("{" + piece.text +
                   "} becomes a parameter of the statement, so it must not stand between quotes");
    }
    parameters.push_back({lacks("{" + piece.text + "}") ? "null" : exact_json(at(piece.text))});
    statement += "$" + std::to_string(parameters.size());
  }
  return statement;
}

bool is_reserved_variable(std::string_view name) {
  return std::ranges::count(reserved_variables, name.substr(0, name.find('.'))) > 0;
}

}  // namespace provost
