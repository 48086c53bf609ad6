// config.yaml. The daemon needs none: a missing or empty file means every default.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "contract/environment_spec.h"
#include "contract/operator_settings.h"
#include "control/policy/policy.h"
#include "daemon/remote_settings.h"
#include "daemon/replica_settings.h"
#include "execution/providers/remote/settings.h"
#include "execution/scanning/sandboxed_scanner.h"
#include "harness/e2b/ingress.h"
#include "insight/metrics/settings.h"
#include "store/settings.h"

namespace provost {

struct ListenAddress {
  std::string host;        // an IPv6 address comes without its brackets
  std::uint16_t port = 0;  // 0: any free port
};

struct Config {
  std::optional<ListenAddress> listen;
  std::optional<tls::CertificateFiles> tls;
  StoreSettings store;
  std::optional<ReplicaSettings> replica;
  FleetSettings fleet;
  e2b::PreviewSettings previews;
  UploadLimits uploads;
  TimestampSettings timestamps;
  ScanSettings scan;
  MetricsSettings metrics;
  RuleSet rules;
  Duration ticket_ttl = default_ticket_ttl;
  ResourceBudget limits;  // for what a proposal leaves open
  OperatorSettings settings;

  // Throws `invalid` with file, line and key, also for a key whose feature this version lacks.
  static Config read(const std::string& path);
};

// Keeps the policy's rules, the default limits and the settings in step with the file. Other keys
// take effect at the next start.
class ConfigWatcher {
 public:
  // `on_change` is called with each version of the policy before refresh() returns with it.
  using Listener = std::function<void(const PolicyEdition&)>;
  ConfigWatcher(std::string path, Policy& policy, Listener on_change = {})
      : path_(std::move(path)), policy_(policy), on_change_(std::move(on_change)) {}

  // Costs a stat for each file unless one has changed. For as long as one is bad, this throws what
  // is wrong with it. Safe to call from many threads.
  void refresh();

  // As of the last refresh.
  ResourceBudget limits();
  e2b::PreviewSettings previews();
  UploadLimits uploads();
  TimestampSettings timestamps();
  std::shared_ptr<const ScanSettings> scan();
  std::shared_ptr<const MetricsSettings> metrics();
  PriceList prices() { return metrics()->prices; }
  std::shared_ptr<const OperatorSettings> settings();

 private:
  // All zero for a missing file.
  struct Stamp {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    Time changed_at;

    bool operator==(const Stamp&) const = default;
  };

  static Stamp stamp(const std::string& path);

  std::string path_;
  Policy& policy_;
  Listener on_change_;
  std::mutex mutex_;
  std::string noted_version_;
  std::optional<std::vector<Stamp>> loaded_;
  ResourceBudget limits_;
  e2b::PreviewSettings previews_;
  UploadLimits uploads_;
  TimestampSettings timestamps_;
  std::shared_ptr<const ScanSettings> scan_ = std::make_shared<const ScanSettings>();
  std::shared_ptr<const MetricsSettings> metrics_ = std::make_shared<const MetricsSettings>();
  std::shared_ptr<const OperatorSettings> settings_ = std::make_shared<const OperatorSettings>();
};

}  // namespace provost
