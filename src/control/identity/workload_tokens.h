// Short-lived JWTs by which a downstream system learns who acts, for whom, and in which operation.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "base/signing.h"
#include "contract/identity.h"
#include "contract/operator_settings.h"

namespace provost {

struct WorkloadToken {
  std::string text;
  Duration lifetime;
};

class WorkloadTokens {
 public:
  explicit WorkloadTokens(SigningKey key) : key_(std::move(key)) {}

  // Before any other thread uses this.
  void take_settings_from(std::function<WorkloadTokenSettings()> source) {
    settings_ = std::move(source);
  }

  // Throws `invalid` while config.yaml names no issuer.
  WorkloadToken mint(const SecretUse& use, const std::string& audience, Time at) const;

 private:
  SigningKey key_;
  std::function<WorkloadTokenSettings()> settings_ = [] { return WorkloadTokenSettings(); };
};

// What OpenID Connect Discovery says about the issuer, as JSON.
std::string discovery_document(const std::string& issuer);

}  // namespace provost
