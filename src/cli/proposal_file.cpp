#include "cli/proposal_file.h"

#include "base/text.h"
#include "contract/json.h"

namespace provost::cli {
namespace {

Document parse(const InputFile& file) {
  const bool is_named_yaml = file.name.ends_with(".yaml") || file.name.ends_with(".yml");
  std::string_view start = trim(without_bom(file.text));
  // YAML's flow style also opens with a brace, but rarely goes on with a quote.
  const bool looks_like_json = start.starts_with('{') && trim(start.substr(1)).starts_with('"');
  if (file.name.ends_with(".json") || (looks_like_json && !is_named_yaml)) {
    return json_document(file.text, file.name);
  }
  return yaml_document(file.text, file.name);
}

// Null unless `parent` is an object with this key. The reader complains about a wrong shape later.
json::value* member(json::value* parent, std::string_view key) {
  return parent != nullptr && parent->is_object() ? parent->get_object().if_contains(key) : nullptr;
}

void make_absolute(json::value* path, const std::string& base) {
  if (path != nullptr && path->is_string() && !path->get_string().empty() &&
      !path->get_string().starts_with('/')) {
    *path = absolute_path(std::string(path->get_string()), base);
  }
}

}  // namespace

Proposal read_proposal(const InputFile& file) {
  Document document = parse(file);
  json::value* environment = member(&document.root, "environment");
  make_absolute(member(environment, "workspace"), file.folder);
  if (json::value* mounts = member(environment, "mounts");
      mounts != nullptr && mounts->is_array()) {
    for (json::value& mount : mounts->get_array()) {
      make_absolute(member(&mount, "source"), file.folder);
    }
  }
  return from_node<Proposal>(Node(document));
}

}  // namespace provost::cli
