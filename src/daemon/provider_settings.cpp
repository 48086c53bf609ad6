#include "daemon/provider_settings.h"

#include "base/codec.h"
#include "base/http/url.h"
#include "base/units.h"
#include "contract/template.h"
#include "daemon/config_values.h"

namespace provost {
namespace {

constexpr std::size_t longest_provider_name = 30;
constexpr std::int64_t largest_warm_pool = 1000;

template <class Value>
void read_key(const Node& section, std::string_view key, Value& value) {
  if (const std::optional<Node> found = section.find(key)) {
    value = from_node<Value>(*found);
  }
}

void read_time_span(const Node& section, std::string_view key, Duration& value) {
  if (const std::optional<Node> found = section.find(key)) {
    value = parse_at(*found, parse_duration);
    if (value < std::chrono::seconds(1) || value > std::chrono::days(30)) {
      found->refuse("expected from 1s to 30d");
    }
  }
}

void read_path(const Node& section, std::string_view key, const std::string& folder,
               std::string& path) {
  if (const std::optional<Node> found = section.find(key)) {
    path = file_at(*found, folder);
  }
}

std::string parse_service_url(const std::string& text) {
  http::parse_server_url(text);
  return text;
}

template <class... Keys>
void allow_provider_keys(const Node& section, Keys... keys) {
  section.allow_only(names("type", "patience", "start_timeout", keys...));
}

DockerSettings read_docker(const Node& section, const std::string& folder) {
  allow_provider_keys(section, "socket", "runtime", "image", "isolation", "warm");
  DockerSettings settings{file_at(section.at("socket"), folder)};
  read_key(section, "runtime", settings.runtime);
  return settings;
}

KubernetesSettings read_kubernetes(const Node& section, const std::string& folder) {
  allow_provider_keys(section, "kubeconfig", "context", "namespace", "guest_image", "runtime_class",
                      "node_selector", "pull_secrets", "devices", "image", "isolation", "warm");
  KubernetesSettings settings{.guest_image = section.at("guest_image").text()};
  read_path(section, "kubeconfig", folder, settings.kubeconfig);
  read_key(section, "context", settings.context);
  read_key(section, "namespace", settings.pod_namespace);
  read_key(section, "runtime_class", settings.runtime_class);
  read_key(section, "node_selector", settings.node_selector);
  read_key(section, "pull_secrets", settings.pull_secrets);
  read_key(section, "devices", settings.devices);
  return settings;
}

MicroVmSettings read_microvm(const Node& section, const std::string& folder) {
  allow_provider_keys(section, "kernel", "modules", "accelerator", "image", "warm");
  MicroVmSettings settings{file_at(section.at("kernel"), folder)};
  read_path(section, "modules", folder, settings.modules);
  read_key(section, "accelerator", settings.accelerator);
  return settings;
}

HostedSettings read_hosted(const Node& section, const std::string& folder) {
  allow_provider_keys(section, "url", "sandbox_url", "api_key_file", "ca_file", "template",
                      "lifetime", "checks_on", "isolation");
  HostedSettings settings{.url = parse_at(section.at("url"), parse_service_url),
                          .api_key_file = file_at(section.at("api_key_file"), folder)};
  if (const std::optional<Node> url = section.find("sandbox_url")) {
    settings.sandbox_url = parse_at(*url, parse_service_url);
  }
  read_path(section, "ca_file", folder, settings.ca_file);
  read_key(section, "template", settings.template_name);
  read_time_span(section, "lifetime", settings.lifetime);
  read_key(section, "checks_on", settings.checks_on);
  return settings;
}

WarmPoolSettings read_pool(const Node& item, const std::string& usual_image) {
  item.allow_only(names("image", "template", "size", "reserve", "idle"));
  WarmPoolSettings pool{
      .size = static_cast<std::uint64_t>(item.at("size").integer(0, largest_warm_pool))};
  read_key(item, "template", pool.template_name);
  pool.image = pool.template_name.empty() ? usual_image : "";
  read_key(item, "image", pool.image);
  if (pool.image.empty() == pool.template_name.empty()) {
    item.refuse("expected one of `image` and `template`");
  }
  if (const std::optional<Node> reserve = item.find("reserve")) {
    pool.reserve = reserve->integer(0, static_cast<std::int64_t>(pool.size));
  }
  read_time_span(item, "idle", pool.idle);
  return pool;
}

ProviderSettings read_provider(const std::string& name, const Node& section,
                               const std::string& folder) {
  if (name.empty() || name.size() > longest_provider_name || name.starts_with('-') ||
      name.ends_with('-') || name.find("--") != std::string::npos || name == local_provider_name ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    section.refuse(
        "a provider's name has up to 30 small letters and digits, with hyphens between them, and "
        "is not `local`");
  }
  constexpr auto types = names("docker", "podman", "kubernetes", "microvm", "hosted");
  ProviderSettings provider{name, std::string(types.at(section.at("type").choice(types)))};
  if (provider.type == "kubernetes") {
    provider.engine = read_kubernetes(section, folder);
  } else if (provider.type == "microvm") {
    provider.engine = read_microvm(section, folder);
    provider.isolation = Isolation::microvm;
  } else if (provider.type == "hosted") {
    provider.engine = read_hosted(section, folder);
  } else {
    provider.engine = read_docker(section, folder);
  }
  read_key(section, "image", provider.image);
  if (provider.type == "kubernetes" && path_in_image(provider.image)) {
    section.at("image").refuse("a cluster can take an image only from a registry");
  }
  read_key(section, "isolation", provider.isolation);
  read_time_span(section, "patience", provider.patience);
  read_time_span(section, "start_timeout", provider.start_timeout);
  if (const std::optional<Node> pools = section.find("warm")) {
    for (const Node& item : pools->items()) {
      provider.warm.push_back(read_pool(item, provider.image));
    }
  }
  return provider;
}

const ProviderSettings* find_provider(const FleetSettings& settings, const std::string& name) {
  const auto found = std::ranges::find(settings.providers, name, &ProviderSettings::name);
  return found == settings.providers.end() ? nullptr : &*found;
}

void check_place_of_checks(const FleetSettings& settings, const Node& place) {
  const ProviderSettings* other = find_provider(settings, place.text());
  if (place.text() != local_provider_name && (other == nullptr || other->image.empty())) {
    place.refuse("expected `local`, or a provider of your own that has an `image`");
  }
}

}  // namespace

FleetSettings read_fleet_settings(const Node& root, const std::string& folder) {
  FleetSettings settings{.order = {std::string(local_provider_name)}};
  const std::optional<Node> providers = root.find("providers");
  const auto sections =
      providers ? providers->members() : std::vector<std::pair<std::string, Node>>();
  for (const auto& [name, section] : sections) {
    if (settings.providers.emplace_back(read_provider(name, section, folder)).type != "hosted") {
      settings.order.push_back(name);
    }
  }
  for (const auto& [name, section] : sections) {
    if (const std::optional<Node> place = section.find("checks_on")) {
      check_place_of_checks(settings, *place);
    }
  }
  if (const std::optional<Node> order = root.find("provider_order")) {
    settings.order.clear();
    for (const Node& item : order->items()) {
      const std::string& name = settings.order.emplace_back(item.text());
      if (name != local_provider_name && find_provider(settings, name) == nullptr) {
        item.refuse("there is no provider " + in_backticks(name));
      }
    }
    if (settings.order.empty()) {
      order->refuse("expected at least one provider");
    }
  }
  return settings;
}

std::map<Risk, Isolation> read_least_isolation(const Node& root) {
  std::map<Risk, Isolation> least;
  if (const std::optional<Node> section = root.find("least_isolation")) {
    section->allow_only(names_of(Risk()));
    for (const Risk risk : {Risk::low, Risk::medium, Risk::high}) {
      if (const std::optional<Node> level = section->find(name_of(risk))) {
        least[risk] = from_node<Isolation>(*level);
      }
    }
  }
  return least;
}

std::vector<std::string> credential_files_of(const FleetSettings& settings) {
  std::vector<std::string> files;
  for (const ProviderSettings& provider : settings.providers) {
    if (const auto* docker = std::get_if<DockerSettings>(&provider.engine)) {
      files.push_back(docker->socket);
    } else if (const auto* hosted = std::get_if<HostedSettings>(&provider.engine)) {
      files.push_back(hosted->api_key_file);
    } else if (const auto* cluster = std::get_if<KubernetesSettings>(&provider.engine);
               cluster != nullptr && !cluster->kubeconfig.empty()) {
      files.push_back(cluster->kubeconfig);
    }
  }
  return files;
}

}  // namespace provost
