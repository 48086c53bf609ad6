#include "daemon/capability_files.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/capabilities/request_reader.h"

namespace provost {
namespace {

constexpr std::size_t most_capability_files = 256;
constexpr std::size_t largest_capability_file = mebibyte;

std::string folder_of_config(const std::string& config_path) {
  return config_path.find('/') == std::string::npos ? "." : parent_of(config_path);
}

void allow_only_capabilities(const Node& root) {
  root.allow_only(names("capabilities", "tenants"));
  const std::optional<Node> tenants = root.find("tenants");
  if (!tenants) {
    return;
  }
  for (const auto& tenant : tenants->members()) {
    placing_errors(tenant.second, [&] { validate_name(tenant.first, "the tenant"); });
    tenant.second.allow_only(names("capabilities"));
  }
}

}  // namespace

std::vector<std::string> capability_files_beside(const std::string& config_path) {
  const std::string folder = folder_of_config(config_path) + "/capabilities.d";
  std::vector<std::string> paths;
  if (!status_of(folder)) {
    return paths;
  }
  for (const FolderEntry& entry : list_folder(open_folder(folder + "/.").get())) {
    if (!entry.name.starts_with('.') &&
        (entry.name.ends_with(".yaml") || entry.name.ends_with(".yml"))) {
      paths.push_back(folder + "/" + entry.name);
    }
  }
  validate_count(paths.size(), most_capability_files, "files in " + printable(folder));
  std::ranges::sort(paths);
  return paths;
}

std::vector<Document> read_capability_files(const std::string& config_path) {
  std::vector<Document> documents;
  for (const std::string& path : capability_files_beside(config_path)) {
    const std::string text = read_file(path, largest_capability_file);
    // Only that folder is kept from sandboxes.
    const std::string home = real_path(folder_of_config(config_path)).value_or("");
    if (!is_within(real_path(path).value_or(""), home)) {
      refuse_input(printable(path) + " leads out of " + printable(home) +
                   ", to where a sandbox might write; copy the file there");
    }
    allow_only_capabilities(Node(documents.emplace_back(yaml_document(text, path))));
  }
  return documents;
}

}  // namespace provost
