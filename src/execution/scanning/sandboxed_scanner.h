// The Scanner whose work is done by `provostd scan`, in a helper sandbox. A helper serves one
// session, so no file can steer the scan of one from elsewhere.
#pragma once

#include <functional>
#include <memory>

#include "contract/scanner.h"
#include "execution/scanning/helper/scan_protocol.h"
#include "execution/scanning/helper/yara_rules.h"

namespace provost {

struct LocalHost;

struct ScanSettings {
  CompiledRules rules;
  ScanLimits limits;
  bool withholds_token_shapes = false;
};

class SandboxedScanner : public Scanner {
 public:
  // A session keeps the settings that it began with.
  SandboxedScanner(LocalHost& host, std::function<std::shared_ptr<const ScanSettings>()> settings)
      : host_(host), settings_(std::move(settings)) {}

  ScanReport scan(int descriptor, const ScanRequest& request) override;
  std::unique_ptr<ScanSession> begin_session() override;
  std::string edition() const override;
  bool withholds_token_shapes() const override { return settings_()->withholds_token_shapes; }

 private:
  LocalHost& host_;
  std::function<std::shared_ptr<const ScanSettings>()> settings_;
};

}  // namespace provost
