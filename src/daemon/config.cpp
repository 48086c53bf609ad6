#include "daemon/config.h"

#include <sys/stat.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/document.h"
#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/validation.h"
#include "control/policy/address_classes.h"
#include "daemon/capability_files.h"
#include "daemon/capability_requests.h"
#include "daemon/config_values.h"
#include "daemon/metrics_settings.h"
#include "daemon/operator_settings.h"
#include "daemon/provider_settings.h"
#include "daemon/scan_settings.h"
#include "daemon/store_settings.h"
#include "store/postgresql/address.h"

namespace provost {
namespace {

constexpr std::size_t largest_config = 4 * mebibyte;
constexpr Duration longest_ticket_ttl = std::chrono::hours(24);
// File times are coarse, so a file this fresh may change again and keep its stamp.
constexpr Duration stamp_resolution = std::chrono::milliseconds(50);

ListenAddress parse_listen(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::string_view port = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) {
    host = host.substr(1, host.size() - 2);
  }
  const auto number = parse_number<std::uint16_t>(port);
  if (!number || host.empty() ||
      host.find_first_of(is_bracketed ? "[]/ " : "[]/ :") != std::string_view::npos) {
    refuse_input("expected HOST:PORT with a port up to 65535, like 127.0.0.1:7420 or [::1]:7420");
  }
  return {std::string(host), *number};
}

std::string parse_domain(std::string_view text) {
  if (!e2b::is_host_and_port(text)) {
    refuse_input("expected NAME or NAME:PORT, like sandboxes.example.com");
  }
  return lower_case(text);
}

// Unless the operator says so, ports are open without a token only to this machine's own users, as
// published ports are.
e2b::PreviewSettings read_previews(const Node& root, const std::optional<ListenAddress>& listen) {
  e2b::PreviewSettings settings;
  const std::optional<Node> section = root.find("previews");
  if (section) {
    section->allow_only(names("domain", "access"));
  }
  if (const std::optional<Node> domain = section ? section->find("domain") : std::nullopt) {
    settings.domain = parse_at(*domain, parse_domain);
  } else if (listen) {
    const std::optional<IpAddress> address = IpAddress::parse(listen->host);
    if (address ? is_loopback(*address) : listen->host == "localhost") {
      settings.access = e2b::PreviewAccess::anyone;
    }
  }
  if (const std::optional<Node> access = section ? section->find("access") : std::nullopt) {
    settings.access = static_cast<e2b::PreviewAccess>(access->choice(names_of(settings.access)));
  }
  return settings;
}

Duration parse_ticket_ttl(std::string_view text) {
  const Duration ttl = parse_duration(text);
  if (ttl < std::chrono::seconds(1) || ttl > longest_ticket_ttl) {
    refuse_input("a ticket's lifetime must be from 1s to " + format_duration(longest_ticket_ttl));
  }
  return ttl;
}

std::uint64_t parse_megabytes(std::string_view text) {
  const std::uint64_t bytes = parse_size(text);
  if (bytes < mebibyte) {
    refuse_input("the least is 1M, and a number without a unit is bytes");
  }
  return (bytes + mebibyte - 1) / mebibyte;
}

ResourceBudget read_limits(const Node& node) {
  node.allow_only(names("cpu", "memory", "disk", "pids", "output"));
  const auto size = [&](std::string_view key) -> std::optional<std::uint64_t> {
    const std::optional<Node> value = node.find(key);
    return value ? std::optional(parse_at(*value, parse_megabytes)) : std::nullopt;
  };
  ResourceBudget limits{
      .memory_mb = size("memory"), .disk_mb = size("disk"), .output_mb = size("output")};
  if (const std::optional<Node> cpu = node.find("cpu")) {
    limits.cpu = cpu->number();
  }
  if (const std::optional<Node> pids = node.find("pids")) {
    limits.pids = pids->integer(1, std::numeric_limits<std::int32_t>::max());
  }
  try {
    limits.validate();
  } catch (const Error& error) {
    node.refuse(error.what());
  }
  return limits;
}

std::vector<Rule> read_tenant_rules(const std::string& name, const Node& tenant,
                                    const std::vector<Rule>& common) {
  try {
    validate_name(name, "the tenant");
  } catch (const Error& error) {
    tenant.refuse(error.what());
  }
  if (tenant.value().is_null()) {
    return {};
  }
  tenant.allow_only(names("policy", "quota", "oidc", "capabilities", "approvals", "packages"));
  const std::optional<Node> policy = tenant.find("policy");
  return policy ? read_rules(*policy, common) : std::vector<Rule>();
}

RuleSet read_rule_set(const Node& root, const std::vector<Document>& capability_files) {
  RuleSet rules{.network = NetworkSettings::read(root)};
  rules.least_isolation = read_least_isolation(root);
  rules.quota = QuotaSettings::read(root);
  if (const std::optional<Node> policy = root.find("policy")) {
    rules.common = read_rules(*policy);
  }
  if (const std::optional<Node> tenants = root.find("tenants")) {
    for (const auto& [name, tenant] : tenants->members()) {
      rules.for_tenants[name] = read_tenant_rules(name, tenant, rules.common);
    }
  }
  std::vector<Node> roots(capability_files.begin(), capability_files.end());
  roots.insert(roots.begin(), root);
  rules.capabilities = CapabilityCatalog::read(roots);
  for (const auto& [name, own] : rules.capabilities.for_tenants) {
    rules.for_tenants.try_emplace(name);
  }
  rules.approvals = ApprovalSettings::read(root);
  for (const Node& one : roots) {
    validate_channel_requests(one, rules.capabilities);
  }
  return rules;
}

}  // namespace

Config Config::read(const std::string& path) {
  // A symlink that leads nowhere is a config that cannot be read, not a missing one.
  const std::string text = status_of(path)
                               ? read_file(path, largest_config)
                               : read_file_if_present(path, largest_config).value_or("");
  const Document document = yaml_document(text, path);
  const Node root(document);
  root.allow_only(names("listen", "tls", "previews", "uploads", "audit", "policy", "tenants",
                        "ticket_ttl", "limits", "network", "vault", "environments", "presets",
                        "devices", "registries", "default_registry", "retention", "oidc",
                        "workload_tokens", "quota", "capabilities", "approvals", "store", "replica",
                        "providers", "provider_order", "least_isolation", "packages", "scan",
                        "prices", "telemetry"));

  Config config{.rules = read_rule_set(root, read_capability_files(path)),
                .settings = read_operator_settings(root)};
  if (const std::optional<Node> listen = root.find("listen")) {
    config.listen = parse_at(*listen, parse_listen);
  }
  config.rules.packages = PackageSettings::read(root, parent_of(path));
  config.tls = read_tls(root, parent_of(path));
  config.store = read_store_settings(root, parent_of(path));
  if (config.store.postgresql) {
    for (const auto& server : PostgresqlAddress::parse(config.store.postgresql->url).servers) {
      config.rules.network.database_servers.push_back(server.text());
    }
  }
  config.replica = read_replica_settings(root, parent_of(path), config.store);
  config.fleet = read_fleet_settings(root, parent_of(path));
  config.previews = read_previews(root, config.listen);
  config.scan = read_scan_settings(root, parent_of(path));
  config.metrics = read_metrics_settings(root, parent_of(path));
  config.uploads = read_upload_limits(root);
  config.timestamps = read_timestamp_settings(root, parent_of(path));
  if (const std::optional<Node> ttl = root.find("ticket_ttl")) {
    config.ticket_ttl = parse_at(*ttl, parse_ticket_ttl);
  }
  if (const std::optional<Node> limits = root.find("limits")) {
    config.limits = read_limits(*limits);
  }
  return config;
}

void ConfigWatcher::refresh() {
  const std::scoped_lock lock(mutex_);
  std::vector<Stamp> current{stamp(path_)};
  for (const std::string& file : capability_files_beside(path_)) {
    current.push_back(stamp(file));
  }
  for (const std::string& file : scan_->rules.files) {
    current.push_back(stamp(file));
  }
  if (loaded_ == current) {
    return;
  }
  loaded_.reset();
  const bool is_settled = std::ranges::all_of(current, [](const Stamp& one) {
    return std::chrono::abs(now() - one.changed_at) > stamp_resolution;
  });
  Config config = Config::read(path_);
  // The daemon goes on with the database that it has started on.
  config.rules.network.database_servers = policy_.edition()->rules.network.database_servers;
  policy_.replace_rules(std::move(config.rules));
  if (const auto edition = policy_.edition(); on_change_ && edition->version != noted_version_) {
    on_change_(*edition);
    noted_version_ = edition->version;
  }
  limits_ = config.limits;
  previews_ = config.previews;
  uploads_ = config.uploads;
  timestamps_ = config.timestamps;
  set_log_format(config.metrics.log_format);
  metrics_ = std::make_shared<const MetricsSettings>(std::move(config.metrics));
  settings_ = std::make_shared<const OperatorSettings>(std::move(config.settings));
  // A file that was not known before it was read has no stamp yet.
  const bool knew_rule_files = scan_->rules.files == config.scan.rules.files;
  scan_ = std::make_shared<const ScanSettings>(std::move(config.scan));
  if (is_settled && knew_rule_files) {
    loaded_ = current;
  }
}

ResourceBudget ConfigWatcher::limits() {
  const std::scoped_lock lock(mutex_);
  return limits_;
}

e2b::PreviewSettings ConfigWatcher::previews() {
  const std::scoped_lock lock(mutex_);
  return previews_;
}

UploadLimits ConfigWatcher::uploads() {
  const std::scoped_lock lock(mutex_);
  return uploads_;
}

TimestampSettings ConfigWatcher::timestamps() {
  const std::scoped_lock lock(mutex_);
  return timestamps_;
}

std::shared_ptr<const ScanSettings> ConfigWatcher::scan() {
  const std::scoped_lock lock(mutex_);
  return scan_;
}

std::shared_ptr<const MetricsSettings> ConfigWatcher::metrics() {
  const std::scoped_lock lock(mutex_);
  return metrics_;
}

std::shared_ptr<const OperatorSettings> ConfigWatcher::settings() {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

ConfigWatcher::Stamp ConfigWatcher::stamp(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) < 0) {
    return {};
  }
  const auto changed_at = std::chrono::seconds(status.st_ctim.tv_sec) +
                          std::chrono::microseconds(status.st_ctim.tv_nsec / 1000);
  return {status.st_dev, status.st_ino, status.st_size, Time(changed_at)};
}

}  // namespace provost
