#include "insight/evaluation/borrowed_config.h"

#include <filesystem>

#include "base/document.h"
#include "base/files.h"

namespace provost::evaluation {
namespace {

// Of one path or a list of them.
void anchor_paths(json::value& section, std::string_view pointer, const std::string& folder) {
  json::error_code absent;
  json::value* found = section.find_pointer(pointer, absent);
  if (found == nullptr) {
    return;
  }
  const bool is_list = found->is_array();
  for (json::value& path : is_list ? std::span(found->get_array()) : std::span(found, 1)) {
    if (const json::string* text = path.if_string(); text != nullptr && !text->starts_with('/')) {
      path = path_below(folder, *text);
    }
  }
}

std::vector<std::string> leave_out_shared(json::object& config) {
  std::vector<std::string> left_out;
  for (const char* key : {"listen", "tls", "store", "replica", "audit", "telemetry"}) {
    if (config.erase(key) > 0) {
      left_out.emplace_back(key);
    }
  }
  json::value* approvals = config.if_contains("approvals");
  if (approvals != nullptr && approvals->is_object() &&
      approvals->get_object().erase("webhook") > 0) {
    left_out.emplace_back("approvals.webhook");
  }
  if (json::value* tenants = config.if_contains("tenants");
      tenants != nullptr && tenants->is_object()) {
    json::value* own = tenants->get_object().if_contains("default");
    if (own != nullptr && own->is_object() && own->get_object().erase("approvals") > 0) {
      left_out.emplace_back("tenants.default.approvals");
    }
  }
  return left_out;
}

}  // namespace

BorrowedConfig BorrowedConfig::read(const std::string& path) {
  BorrowedConfig borrowed{.text = read_file(path)};
  const std::string folder = parent_of(path);
  std::error_code absent;
  for (const auto& entry :
       std::filesystem::directory_iterator(folder + "/capabilities.d", absent)) {
    const std::string name = entry.path().filename();
    if ((name.ends_with(".yaml") || name.ends_with(".yml")) && !name.starts_with('.')) {
      borrowed.capability_files["capabilities.d/" + name] = read_file(entry.path());
    }
  }
  const Document document = yaml_document(borrowed.text, path);
  const json::value original = Node(document).typed_value();
  if (!original.is_object()) {
    return borrowed;
  }
  json::value config = original;
  borrowed.left_out = leave_out_shared(config.get_object());
  anchor_paths(config, "/scan/yara", folder);
  anchor_paths(config, "/packages/osv", folder);
  if (json::value* providers = config.get_object().if_contains("providers");
      providers != nullptr && providers->is_object()) {
    json::object without_pools;
    for (auto& provider : providers->get_object()) {
      for (const char* key :
           {"/socket", "/kubeconfig", "/kernel", "/modules", "/api_key_file", "/ca_file"}) {
        anchor_paths(provider.value(), key, folder);
      }
      without_pools[provider.key()] = provider.value();
      without_pools[provider.key()].as_object().erase("warm");
    }
    borrowed.provider.sections["providers"] = std::move(without_pools);
  }
  if (config != original) {
    borrowed.text = pretty_json(config);
  }
  return borrowed;
}

}  // namespace provost::evaluation
