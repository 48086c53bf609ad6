#include "daemon/operator_settings.h"

#include "base/units.h"
#include "contract/grants.h"
#include "contract/validation.h"
#include "daemon/config_values.h"
#include "daemon/identity_settings.h"

namespace provost {
namespace {

using Members = std::vector<std::pair<std::string, Node>>;

constexpr Duration longest_time = std::chrono::days(36'500);

Duration parse_period(std::string_view text) {
  const Duration time = parse_duration(text);
  if (time <= Duration::zero() || time > longest_time) {
    refuse_input("expected a time above 0 and up to " + format_duration(longest_time));
  }
  return time;
}

std::optional<Duration> parse_period_or_forever(std::string_view text) {
  return text == "forever" ? std::nullopt : std::optional(parse_period(text));
}

void read_into(auto& setting, const Node& section, std::string_view key, const auto& parse) {
  if (const std::optional<Node> value = section.find(key)) {
    setting = parse_at(*value, parse);
  }
}

std::vector<Node> one_or_many(const Node& node) {
  return node.value().is_array() ? node.items() : std::vector{node};
}

Members members_of(const Node& root, std::string_view key) {
  const std::optional<Node> section = root.find(key);
  return section ? section->members() : Members();
}

Members named_members_of(const Node& root, std::string_view key, std::string_view what) {
  Members members = members_of(root, key);
  for (const auto& [name, value] : members) {
    try {
      validate_name(name, what);
    } catch (const Error& error) {
      value.refuse(error.what());
    }
  }
  return members;
}

// The CLI knows the flags, so it is what checks them.
Preset read_preset(const Node& node) {
  Preset preset;
  for (const auto& [flag, given] : node.members()) {
    std::vector<std::string>& values = preset[flag];
    if (given.value().is_object()) {
      for (const auto& [name, value] : given.members()) {
        values.push_back(name + "=" + value.text());
      }
    } else if (!given.value().is_null()) {
      for (const Node& value : one_or_many(given)) {
        values.push_back(value.text());
      }
    }
  }
  return preset;
}

std::vector<DeviceSlot> read_slots(const Node& node) {
  std::vector<DeviceSlot> slots;
  for (const Node& item : node.items()) {
    DeviceSlot& slot = slots.emplace_back();
    for (const Node& path : one_or_many(item)) {
      slot.push_back(parse_at(path, [](const std::string& text) {
        validate_absolute_path(text, "the device");
        return text;
      }));
    }
    if (slot.empty()) {
      item.refuse("a slot needs at least one device file");
    }
  }
  return slots;
}

RegistrySettings read_registry(const Node& node) {
  RegistrySettings registry;
  if (node.value().is_null()) {
    return registry;
  }
  node.allow_only(names("username", "password_secret", "plain_http", "mirror"));
  read_into(registry.username, node, "username", [](const std::string& text) { return text; });
  read_into(registry.password_secret, node, "password_secret", [](const std::string& text) {
    validate_secret_name(text);
    return text;
  });
  if (registry.username.empty() != registry.password_secret.empty()) {
    node.refuse("`username` and `password_secret` go together");
  }
  read_into(registry.mirror, node, "mirror", lower_case);
  const std::optional<Node> plain_http = node.find("plain_http");
  registry.plain_http = plain_http && plain_http->boolean();
  return registry;
}

Retention read_retention(const Node& node) {
  node.allow_only(names("operations", "snapshots", "unused_images", "interval"));
  Retention retention;
  read_into(retention.operations, node, "operations", parse_period_or_forever);
  read_into(retention.snapshots, node, "snapshots", parse_period_or_forever);
  read_into(retention.unused_images, node, "unused_images", parse_period_or_forever);
  read_into(retention.interval, node, "interval", parse_period);
  return retention;
}

}  // namespace

OperatorSettings read_operator_settings(const Node& root) {
  OperatorSettings settings;
  if (const std::optional<Node> environments = root.find("environments")) {
    environments->allow_only(names("idle_ttl", "hard_ttl"));
    read_into(settings.idle_ttl, *environments, "idle_ttl", parse_period);
    read_into(settings.hard_ttl, *environments, "hard_ttl", parse_period);
  }
  for (const auto& [name, preset] : named_members_of(root, "presets", "the preset")) {
    settings.presets[name] = read_preset(preset);
  }
  for (const auto& [kind, slots] : named_members_of(root, "devices", "the kind of device")) {
    settings.devices[kind] = read_slots(slots);
  }
  for (const auto& [host, registry] : members_of(root, "registries")) {
    settings.registries[lower_case(host)] = read_registry(registry);
  }
  read_into(settings.default_registry, root, "default_registry", lower_case);
  if (const std::optional<Node> retention = root.find("retention")) {
    settings.retention = read_retention(*retention);
  }
  settings.oidc = read_oidc_settings(root);
  settings.workload_tokens = read_workload_token_settings(root);
  return settings;
}

}  // namespace provost
