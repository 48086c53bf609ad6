#include "cli/proposal_file.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/text_lines.h"
#include "cli/workspace_patterns.h"
#include "contract/json.h"
#include "contract/template.h"

namespace provost::cli {
namespace {

// Windows PowerShell writes UTF-16, with a byte order mark, whenever output is redirected.
std::string utf8_text_of(const InputFile& file) {
  const std::string mark = file.text.substr(0, 2);
  std::optional<std::string> text =
      is_utf16_mark(mark) ? utf16_to_utf8(std::string_view(file.text).substr(2), mark) : file.text;
  if (!text) {
    throw Error(ErrorKind::invalid, file.name + " is not valid UTF-16; save the file as UTF-8");
  }
  return std::move(*text);
}

Document parse(const InputFile& file) {
  const std::string text = utf8_text_of(file);
  const bool is_named_yaml = file.name.ends_with(".yaml") || file.name.ends_with(".yml");
  std::string_view start = trim(without_bom(text));
  // YAML's flow style also opens with a brace, but rarely goes on with a quote.
  const bool looks_like_json = start.starts_with('{') && trim(start.substr(1)).starts_with('"');
  if (file.name.ends_with(".json") || (looks_like_json && !is_named_yaml)) {
    return json_document(text, file.name);
  }
  return yaml_document(text, file.name);
}

// Null unless `parent` is an object with this key. The reader complains about a wrong shape later.
json::value* member(json::value* parent, std::string_view key) {
  return parent != nullptr && parent->is_object() ? parent->get_object().if_contains(key) : nullptr;
}

void make_absolute(json::value* path, const std::string& base) {
  if (path != nullptr && path->is_string() && !path->get_string().empty() &&
      !path->get_string().starts_with('/') &&
      !path->get_string().starts_with(image_workspace_prefix) &&
      !path->get_string().starts_with(upload_workspace_prefix)) {
    *path = absolute_path(std::string(path->get_string()), base);
  }
}

}  // namespace

Proposal read_proposal(const InputFile& file) {
  return read_proposal(parse(file), file.folder);
}

Proposal read_proposal(Document document, const std::string& folder) {
  json::value* environment = member(&document.root, "environment");
  make_absolute(member(environment, "workspace"), folder);
  if (json::value* mounts = member(environment, "mounts");
      mounts != nullptr && mounts->is_array()) {
    for (json::value& mount : mounts->get_array()) {
      make_absolute(member(&mount, "source"), folder);
    }
  }
  auto proposal = from_node<Proposal>(Node(document));
  if (std::string& image = proposal.environment.image; !image.empty()) {
    image = absolute_image(image, folder);
  }
  anchor_patterns(proposal.environment);
  anchor_patterns(proposal);
  return proposal;
}

}  // namespace provost::cli
