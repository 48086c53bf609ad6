#include "insight/trial/borrowed_provider.h"

#include "base/document.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost::trial {
namespace {

void make_absolute(json::value& path, const std::string& folder) {
  if (const json::string* text = path.if_string(); text != nullptr && !text->starts_with('/')) {
    path = path_below(folder, *text);
  }
}

// Without its warm pools, which would fill the engine with machines that no trial needs.
json::value portable_provider(const Node& section, const std::string& folder) {
  json::object settings;
  for (const auto& [key, value] : section.members()) {
    if (key != "warm") {
      settings[key] = value.value();
    }
  }
  for (const char* key : {"socket", "kubeconfig", "kernel", "modules", "api_key_file", "ca_file"}) {
    if (json::value* path = settings.if_contains(key)) {
      make_absolute(*path, folder);
    }
  }
  return settings;
}

json::value portable_network(const Node& section, const std::string& folder) {
  json::object settings;
  for (const auto& [key, value] : section.members()) {
    settings[key] = value.value();
  }
  if (json::value* files = settings.if_contains("ca_files");
      files != nullptr && files->is_array()) {
    for (json::value& path : files->get_array()) {
      make_absolute(path, folder);
    }
  }
  return settings;
}

// It goes no deeper than the documents do.
void add_missing(json::value& into, const json::value& from) {  // NOLINT(misc-no-recursion)
  if (into.is_null()) {
    into = from;
  } else if (into.is_object() && from.is_object()) {
    for (const auto& member : from.get_object()) {
      add_missing(into.get_object()[member.key()], member.value());
    }
  } else if (into.is_array() && from.is_array()) {
    json::array& items = into.get_array();
    for (const json::value& item : from.get_array()) {
      if (std::ranges::find(items, item) == items.end()) {
        items.push_back(item);
      }
    }
  }
}

}  // namespace

BorrowedProvider BorrowedProvider::from_config(const std::string& config_file,
                                               const std::string& name) {
  BorrowedProvider borrowed;
  if (name == borrowed.name) {
    return borrowed;
  }
  const Document document =
      yaml_document(read_file_if_present(config_file).value_or(""), config_file);
  const Node root(document);
  const std::optional<Node> providers = root.find("providers");
  const std::optional<Node> section = providers ? providers->find(name) : std::nullopt;
  if (!section) {
    std::vector<std::string> known{borrowed.name};
    if (providers) {
      for (const auto& member : providers->members()) {
        known.push_back(printable(member.first));
      }
    }
    throw Error(ErrorKind::invalid, config_file + " has no provider " + in_backticks(name) +
                                        "; choose from: " + join(known, ", "));
  }
  const std::string folder = parent_of(config_file);
  json::object chosen{{name, portable_provider(*section, folder)}};
  if (const std::optional<Node> place = section->find("checks_on")) {
    if (const std::optional<Node> other = providers->find(place->text())) {
      chosen[place->text()] = portable_provider(*other, folder);
    }
  }
  borrowed.name = name;
  borrowed.sections["providers"] = std::move(chosen);
  borrowed.sections["provider_order"] = json::array{json::string(name)};
  for (const char* key : {"registries", "default_registry"}) {
    if (const std::optional<Node> found = root.find(key)) {
      borrowed.sections[key] = found->typed_value();
    }
  }
  if (const std::optional<Node> network = root.find("network")) {
    borrowed.sections["network"] = portable_network(*network, folder);
  }
  return borrowed;
}

std::string BorrowedProvider::added_to(const std::string& config) const {
  if (sections.empty()) {
    return config;
  }
  const Document document = yaml_document(config, "config.yaml");
  json::value merged = Node(document).typed_value();
  add_missing(merged, sections);
  return pretty_json(merged);
}

}  // namespace provost::trial
