// A parsed JSON or YAML text whose values know where they stand, so that every complaint about
// the input can name the file, the line and the key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"

namespace provost {

enum class Keys : std::uint8_t {
  strict,   // input from people: an unknown key is an error
  lenient,  // records that a later version may have extended
};

struct Document {
  json::value root;
  std::string source;  // "config.yaml", "the request"
  Keys keys = Keys::strict;
  // YAML only. Its scalars are all kept as text and take their type from the field that reads
  // them, so `argv: [sleep, 1.10]` and `user: no` mean what they say.
  bool untyped_scalars = false;
  std::map<std::string, int> lines;  // by path, as in "policy[2].match"
  std::set<std::string> quoted;      // the paths of the scalars that can only be text
};

Document json_document(std::string_view text, std::string source, Keys keys = Keys::strict);

// Reads one YAML document in UTF-8 or UTF-16. Throws `invalid` for bad syntax, a duplicate key,
// deep nesting, or aliases that expand beyond `most_yaml_values`.
Document yaml_document(std::string_view text, std::string source);
inline constexpr std::size_t most_yaml_values = 500'000;

// One value of a Document, which must outlive it. Every accessor throws `invalid` on a mismatch.
class Node {
 public:
  explicit Node(const Document& document) : document_(&document), value_(&document.root) {}

  const json::value& value() const { return *value_; }
  // For a value that no field gives a type. In YAML, a scalar without quotes that JSON would read
  // as a number or a boolean is one. Strict input may hold no integer that a double would round.
  json::value typed_value() const;
  bool is_strict() const { return document_->keys == Keys::strict; }

  std::string text() const;
  bool boolean() const;
  double number() const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  std::size_t choice(std::span<const std::string_view> names) const;
  std::vector<Node> items() const;
  std::vector<std::pair<std::string, Node>> members() const;

  // Nothing if the key is absent or null.
  std::optional<Node> find(std::string_view key) const;

  // Refuses this value if the key is absent or null.
  Node at(std::string_view key) const;

  // Refuses any key but these, naming the nearest known one.
  void allow_only(std::span<const std::string_view> keys) const;

  [[noreturn]] void refuse(std::string_view complaint) const;

 private:
  Node(const Node& parent, const json::value& value, std::string path)
      : document_(parent.document_), value_(&value), path_(std::move(path)) {}

  const json::object& object() const;
  Node member(std::string_view key, const json::value& value) const;

  const Document* document_;
  const json::value* value_;
  std::string path_;
};

}  // namespace provost
