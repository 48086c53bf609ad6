#include "execution/gateway/body_fields.h"

#include <algorithm>
#include <cctype>

#include "base/http/url.h"
#include "base/json.h"
#include "base/text.h"
#include "contract/path_pattern.h"
#include "execution/gateway/relay/header_fields.h"

namespace provost {
namespace {

using FieldVisitor = std::function<void(const BodyField&)>;

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool is_there = http::equal_ignoring_case(text.substr(0, prefix.size()), prefix);
  text.remove_prefix(is_there ? prefix.size() : 0);
  return is_there;
}

std::string_view without_quotes(std::string_view text) {
  const bool is_quoted = text.size() >= 2 && text.starts_with('"') && text.ends_with('"');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

bool is_plain_boundary(std::string_view text) {
  constexpr std::string_view punctuation = "-_.+='/";
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           punctuation.find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

std::string form_decoded(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decoded(spaced);
}

void visit_form(std::string_view body, const FieldVisitor& visit) {
  while (!body.empty()) {
    const std::string_view member = body.substr(0, body.find('&'));
    body.remove_prefix(std::min(member.size() + 1, body.size()));
    const std::string_view name = member.substr(0, member.find('='));
    const std::string_view value = member.substr(std::min(name.size() + 1, member.size()));
    if (!member.empty()) {
      visit({form_decoded(name), form_decoded(value), value});
    }
  }
}

// Only the head that browsers and common libraries write for a text field.
std::optional<std::string_view> take_part_head(std::string_view& part) {
  const auto take_type = [&] {
    if (take_prefix(part, "Content-Type: text/plain")) {
      take_prefix(part, "; charset=utf-8");
      return take_prefix(part, "\r\n");
    }
    return true;
  };
  if (!take_type() || !take_prefix(part, "Content-Disposition: form-data; name=\"")) {
    return std::nullopt;
  }
  const std::string_view name = part.substr(0, part.find_first_of("\"\\;\r\n"));
  part.remove_prefix(name.size());
  return take_prefix(part, "\"\r\n") && take_type() && take_prefix(part, "\r\n")
             ? std::optional(name)
             : std::nullopt;
}

// Servers disagree about a boundary that is not on a line of its own, so that spoils all parts.
bool visit_parts(std::string_view body, const std::string& boundary, const FieldVisitor& visit) {
  const std::string delimiter = "--" + boundary;
  const std::boyer_moore_searcher next_delimiter(delimiter.begin(), delimiter.end());
  std::vector<std::string_view> parts;
  if (!body.starts_with(delimiter)) {
    return false;
  }
  for (body.remove_prefix(delimiter.size()); take_prefix(body, "\r\n");) {
    const std::string_view part(body.begin(), next_delimiter(body.begin(), body.end()).first);
    if (part.size() == body.size() || !part.ends_with("\r\n")) {
      return false;
    }
    parts.push_back(part.substr(0, part.size() - 2));
    body.remove_prefix(part.size() + delimiter.size());
  }
  if (body != "--" && body != "--\r\n") {
    return false;
  }
  bool is_all = true;
  for (std::string_view part : parts) {
    if (const std::optional<std::string_view> name = take_part_head(part)) {
      visit({std::string(*name), std::string(part), part});
    } else {
      is_all = false;
    }
  }
  return is_all;
}

std::string json_text_of(std::string_view literal) {
  return literal.find('\\') == std::string_view::npos
             ? std::string(without_quotes(literal))
             : std::string(parse_json(literal, "the body").get_string());
}

// The parser tells no positions. In what it has accepted, two strings with only a colon between
// them are a member.
void visit_json(std::string_view body, const FieldVisitor& visit) {
  try {
    parse_json(body, "the body");
  } catch (const Error&) {
    return;
  }
  std::string_view earlier;
  for (std::size_t start = body.find('"'); start != std::string_view::npos;
       start = body.find('"')) {
    std::size_t end = start + 1;
    while (body[end] != '"') {
      end += body[end] == '\\' ? 2 : 1;
    }
    const std::string_view literal = body.substr(start, end + 1 - start);
    if (trim(body.substr(0, start)) == ":") {
      visit({json_text_of(earlier), json_text_of(literal), literal});
    }
    earlier = literal;
    body.remove_prefix(end + 1);
  }
}

}  // namespace

std::optional<BodyFormat> body_format_of(const http::Fields& fields) {
  // Repeated headers are joined with a comma, which no type that is known here has.
  const std::string header = field_value(fields, "Content-Type").value_or("");
  const std::vector<std::string> words = split(header, ';');
  if (words.empty() || header.find(',') != std::string::npos ||
      field_value(fields, "Content-Encoding")) {
    return std::nullopt;
  }
  BodyFormat format;
  for (const std::string& word : std::span(words).subspan(1)) {
    std::string_view parameter = trim(word);
    if (format.boundary.empty() && take_prefix(parameter, "boundary=") &&
        is_plain_boundary(without_quotes(parameter))) {
      format.boundary = without_quotes(parameter);
    } else if (parameter = trim(word); !take_prefix(parameter, "charset=") ||
                                       lower_case(without_quotes(parameter)) != "utf-8") {
      return std::nullopt;
    }
  }
  const std::string type = lower_case(trim(words.front()));
  if (type == "multipart/form-data" && !format.boundary.empty()) {
    format.encoding = BodyEncoding::multipart;
  } else if (type == http::json_type ||
             (type.starts_with("application/") && type.ends_with("+json"))) {
    format.encoding = BodyEncoding::json;
  } else if (type != "application/x-www-form-urlencoded") {
    return std::nullopt;
  }
  return format;
}

bool for_each_body_field(const BodyFormat& format, std::string_view body,
                         const FieldVisitor& visit) {
  if (format.encoding == BodyEncoding::multipart) {
    return visit_parts(body, format.boundary, visit);
  }
  format.encoding == BodyEncoding::form ? visit_form(body, visit) : visit_json(body, visit);
  return format.encoding == BodyEncoding::form;
}

std::string spell_in_body(const BodyFormat& format, std::string_view value) {
  if (format.encoding == BodyEncoding::form) {
    return http::percent_encode(value);
  }
  if (format.encoding == BodyEncoding::json) {
    if (!is_utf8(value)) {
      throw Error(ErrorKind::invalid, "its value is not UTF-8, which JSON cannot carry");
    }
    std::string literal;
    append_json_string(value, literal);
    return literal;
  }
  // Whatever the boundary: the sender chooses it, and could otherwise test guesses at the value.
  if (value.starts_with("--") || value.find("\n--") != std::string_view::npos ||
      value.find("\r--") != std::string_view::npos) {
    throw Error(ErrorKind::invalid,
                "a line of its value starts with two dashes, which a multipart form cannot carry");
  }
  return std::string(value);
}

}  // namespace provost
