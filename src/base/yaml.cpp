// Reads YAML into a Document.

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include "base/document.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t most_expanded_bytes = 64 * mebibyte;

class Converter {
 public:
  explicit Converter(Document& document) : document_(document) {}

  json::value convert(const YAML::Node& node, const std::string& path, std::size_t depth) {
    if (depth > deepest_nesting) {
      refuse(node.Mark(), too_deep());
    }
    bytes_ += path.size() + (node.IsScalar() ? node.Scalar().size() : 0);
    if (++values_ > most_yaml_values || bytes_ > most_expanded_bytes) {
      refuse(node.Mark(), "expands beyond the limit of " + std::to_string(most_yaml_values) +
                              " values or " + format_size(most_expanded_bytes));
    }
    document_.lines.emplace(path, node.Mark().line + 1);
    if (node.IsScalar()) {
      if (node.Tag() != "?") {
        document_.quoted.insert(path);
      }
      return json::string(scalar(node));
    }
    if (node.IsSequence()) {
      json::array items;
      for (const YAML::Node& item : node) {
        items.push_back(convert(item, path + "[" + std::to_string(items.size()) + "]", depth + 1));
      }
      return items;
    }
    return node.IsMap() ? convert_map(node, path, depth) : nullptr;
  }

  [[noreturn]] void refuse(const YAML::Mark& mark, const std::string& complaint) const {
    const std::string line = mark.is_null() ? "" : ":" + std::to_string(mark.line + 1);
    throw Error(ErrorKind::invalid, document_.source + line + ": " + complaint);
  }

  static std::string too_deep() {
    return "nested deeper than the limit of " + std::to_string(deepest_nesting) + " levels";
  }

 private:
  const std::string& scalar(const YAML::Node& node) const {
    if (!node.IsScalar()) {
      refuse(node.Mark(), "a key must be plain text");
    }
    if (!is_utf8(node.Scalar())) {
      refuse(node.Mark(), "this line is not UTF-8; save the file as UTF-8");
    }
    return node.Scalar();
  }

  json::value convert_map(const YAML::Node& node, const std::string& path, std::size_t depth) {
    json::object members;
    std::vector<YAML::Node> merged;
    for (const auto& entry : node) {
      const std::string key = scalar(entry.first);
      if (key == "<<") {
        merged.push_back(entry.second);
        continue;
      }
      if (members.contains(key)) {
        refuse(entry.first.Mark(), "duplicate key " + in_backticks(key));
      }
      const std::string member_path = (path.empty() ? "" : path + ".").append(key);
      document_.lines.emplace(member_path, entry.first.Mark().line + 1);
      members[key] = convert(entry.second, member_path, depth + 1);
    }
    for (const YAML::Node& defaults : merged) {
      if (!defaults.IsMap()) {
        refuse(defaults.Mark(), "`<<` takes one mapping");
      }
      const json::value inherited = convert(defaults, path, depth + 1);
      members.insert(inherited.get_object().begin(), inherited.get_object().end());
    }
    return members;
  }

  Document& document_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

Document yaml_document(std::string_view text, std::string source) {
  Document document{.source = std::move(source), .untyped_scalars = true};
  Converter converter(document);
  try {
    std::vector<YAML::Node> parts = YAML::LoadAll(std::string(text));
    std::erase_if(parts, [](const YAML::Node& part) { return part.IsNull(); });
    if (parts.size() > 1) {
      converter.refuse(parts[1].Mark(), "a second YAML document starts here; only one is read");
    }
    document.root = parts.empty() ? json::object() : converter.convert(parts[0], "", 0);
  } catch (const YAML::DeepRecursion& error) {
    converter.refuse(error.mark, Converter::too_deep());
  } catch (const YAML::Exception& error) {
    converter.refuse(error.mark, "not valid YAML: " + printable(error.msg));
  }
  return document;
}

}  // namespace provost
