#include "base/document.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace provost {
namespace {

json::value read_plain_scalar(std::string_view text) {
  if (text == "true" || text == "false" ||
      (!text.empty() && text.find_first_not_of("0123456789-+.eE") == std::string_view::npos)) {
    try {
      return parse_json(text, "a scalar");
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a date or a version is text
    }
  }
  return json::string(text);
}

}  // namespace

Document json_document(std::string_view text, std::string source, Keys keys) {
  json::value root = parse_json(text, source);
  return {.root = std::move(root), .source = std::move(source), .keys = keys};
}

json::value Node::typed_value() const {
  if (value_->is_object()) {
    json::object typed;
    for (const auto& [key, item] : members()) {
      typed[key] = item.typed_value();
    }
    return typed;
  }
  if (value_->is_array()) {
    json::array typed;
    for (const Node& item : items()) {
      typed.push_back(item.typed_value());
    }
    return typed;
  }
  json::value typed = *value_;
  if (document_->untyped_scalars && typed.is_string() && !document_->quoted.contains(path_)) {
    typed = read_plain_scalar(typed.get_string());
  }
  constexpr double largest_exact = 9'007'199'254'740'991;
  if (is_strict() && typed.is_number() && std::abs(typed.to_number<double>()) > largest_exact) {
    refuse("this number is too large to be exact in JSON; write it as text");
  }
  return typed;
}

std::string Node::text() const {
  if (!value_->is_string()) {
    refuse("expected text");
  }
  return std::string(value_->get_string());
}

bool Node::boolean() const {
  if (value_->is_bool()) {
    return value_->get_bool();
  }
  if (document_->untyped_scalars && value_->is_string()) {
    std::string word = text();
    std::ranges::transform(word, word.begin(), [](char letter) { return letter | ' '; });
    if (word == "true" || word == "yes" || word == "on") {
      return true;
    }
    if (word == "false" || word == "no" || word == "off") {
      return false;
    }
  }
  refuse("expected true or false");
}

double Node::number() const {
  if (value_->is_number() && std::isfinite(value_->to_number<double>())) {
    return value_->to_number<double>();
  }
  if (document_->untyped_scalars && value_->is_string()) {
    const std::optional<double> parsed = parse_number<double>(value_->get_string());
    if (parsed && std::isfinite(*parsed)) {
      return *parsed;
    }
  }
  refuse("expected a number");
}

std::int64_t Node::integer(std::int64_t least, std::int64_t most) const {
  const double whole = number();
  if (whole != std::floor(whole) || whole < static_cast<double>(least) ||
      whole > static_cast<double>(most)) {
    refuse("expected a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return static_cast<std::int64_t>(whole);
}

std::size_t Node::choice(std::span<const std::string_view> names) const {
  const std::string name = text();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    const std::vector<std::string> all(names.begin(), names.end());
    refuse(in_backticks(name) + " is not one of: " + join(all, ", "));
  }
  return found - names.begin();
}

std::vector<Node> Node::items() const {
  if (!value_->is_array()) {
    refuse("expected a list");
  }
  std::vector<Node> nodes;
  for (const json::value& item : value_->get_array()) {
    nodes.push_back(Node(*this, item, path_ + "[" + std::to_string(nodes.size()) + "]"));
  }
  return nodes;
}

std::vector<std::pair<std::string, Node>> Node::members() const {
  std::vector<std::pair<std::string, Node>> nodes;
  for (const auto& entry : object()) {
    nodes.emplace_back(entry.key(), member(entry.key(), entry.value()));
  }
  return nodes;
}

std::optional<Node> Node::find(std::string_view key) const {
  const json::value* found = object().if_contains(key);
  if (found == nullptr || found->is_null()) {
    return std::nullopt;
  }
  return member(key, *found);
}

Node Node::at(std::string_view key) const {
  std::optional<Node> found = find(key);
  if (!found) {
    refuse("`" + std::string(key) + "` is missing");
  }
  return std::move(*found);
}

void Node::allow_only(std::span<const std::string_view> keys) const {
  for (const auto& entry : object()) {
    const std::string_view key = entry.key();
    if (std::ranges::find(keys, key) == keys.end()) {
      const std::string_view known = nearest(key, keys);
      member(key, entry.value())
          .refuse("unknown key " + in_backticks(key) +
                  (known.empty() ? "" : "; the nearest known key is " + in_backticks(known)));
    }
  }
}

void Node::refuse(std::string_view complaint) const {
  std::string message = document_->source;
  if (const auto line = document_->lines.find(path_); line != document_->lines.end()) {
    message += ":" + std::to_string(line->second);
  }
  if (!path_.empty()) {
    message += ": " + abbreviate(printable(path_), 200);
  }
  throw Error(ErrorKind::invalid, message.append(": ").append(complaint));
}

const json::object& Node::object() const {
  if (!value_->is_object()) {
    refuse("expected keys and values");
  }
  return value_->get_object();
}

Node Node::member(std::string_view key, const json::value& value) const {
  return {*this, value, (path_.empty() ? "" : path_ + ".").append(key)};
}

}  // namespace provost
