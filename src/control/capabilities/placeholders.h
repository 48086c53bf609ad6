// Texts with placeholders such as {sku} and {before.version}. Filling keeps a value data, in the
// way that its place needs. {{name}} stands for the text {name}, and other braces for themselves.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/fields.h"
#include "base/json.h"

namespace provost {

// What Provost supplies itself, so no argument has such a name. The last four are known only once
// the call has been made.
inline constexpr auto reserved_variables =
    names("operation_id", "caller", "compensates", "resource_id", "result", "before", "after");
bool is_reserved_variable(std::string_view name);

struct TextPiece {
  std::string text;  // literal, or the placeholder's name
  bool is_placeholder = false;
};

std::vector<TextPiece> pieces_of(std::string_view text);

// The name, if the text is one placeholder and nothing else.
std::optional<std::string> sole_placeholder(std::string_view text);

class MissingValue : public Error {
 public:
  explicit MissingValue(const std::string& name)
      : Error(ErrorKind::invalid, "there is no value for {" + name + "}") {}
};

// The filling methods throw MissingValue, or `invalid` for a value that cannot stand in its place.
class Variables {
 public:
  // Starts with the members of an object.
  explicit Variables(const JsonText& arguments = {});
  // Every name has the value 0, and is shown to `on_use`. For trying a definition.
  static Variables for_trial(std::function<void(const std::string&)> on_use);

  void set(const std::string& name, std::string_view text);
  void set(const std::string& name, const JsonText& value);

  // With these, a placeholder that has no value is never left out. Leaving one out of a query or a
  // deletion would widen it.
  Variables without_omissions() const;

  // Whether the text is one placeholder that has no value. What it stands for is then left out.
  bool lacks(std::string_view text) const;

  std::string fill_text(std::string_view text) const;
  std::string fill_header(std::string_view text) const;
  // A value is percent-encoded. It can be in the path or the query, and is never a dot segment.
  std::string fill_url(std::string_view text) const;
  // A value cannot become an option, unless `may_start_with_dash`.
  std::string fill_word(std::string_view text, bool may_start_with_dash) const;
  // A value is escaped between double quotes, and must be a number or a duration elsewhere.
  std::string fill_promql(std::string_view text) const;
  // A value is escaped, so that it is one name or a part of one string of CSS.
  std::string fill_selector(std::string_view text) const;
  // A value has no control character, which would be pressed as a key of its own.
  std::string fill_keystrokes(std::string_view text) const;
  // A string that is one placeholder becomes the value, with its type.
  JsonText fill_json(const JsonText& pattern) const;
  // Each placeholder becomes the next parameter.
  std::string fill_sql(std::string_view text, std::vector<JsonText>& parameters) const;

 private:
  // Gets the text so far, the placeholder's name and its value as text.
  using Escape = std::function<std::string(const std::string&, const std::string&, std::string)>;

  const json::value* find(const std::string& name) const;
  const json::value& at(const std::string& name) const;
  std::string fill(std::string_view text, const Escape& escape) const;
  json::value fill_value(const json::value& pattern) const;

  json::object values_;
  bool may_omit_ = true;
  std::function<void(const std::string&)> on_use_;
};

}  // namespace provost
