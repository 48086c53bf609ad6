#include "cli/proposal_file.h"

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "cli/workspace_patterns.h"
#include "contract/json.h"

namespace provost::cli {
namespace {

// Windows PowerShell writes UTF-16, with a byte order mark, whenever output is redirected.
std::string utf8_text_of(const InputFile& file) {
  const bool is_big_endian = file.text.starts_with("\xFE\xFF");
  if (!is_big_endian && !file.text.starts_with("\xFF\xFE")) {
    return file.text;
  }
  const auto not_utf16 = [&] {
    return Error(ErrorKind::invalid, file.name + " is not valid UTF-16; save the file as UTF-8");
  };
  if (file.text.size() % 2 != 0) {
    throw not_utf16();
  }
  std::u16string units;
  for (std::size_t at = 2; at < file.text.size(); at += 2) {
    const auto high = static_cast<unsigned char>(file.text[is_big_endian ? at : at + 1]);
    const auto low = static_cast<unsigned char>(file.text[is_big_endian ? at + 1 : at]);
    units += static_cast<char16_t>((high * 256) + low);
  }
  // This is the standard library's only conversion that needs no locale and is not deprecated.
  try {
    return std::filesystem::path(units).string();
  } catch (const std::filesystem::filesystem_error&) {
    throw not_utf16();
  }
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
  auto proposal = from_node<Proposal>(Node(document));
  anchor_patterns(proposal.environment);
  anchor_patterns(proposal);
  return proposal;
}

}  // namespace provost::cli
