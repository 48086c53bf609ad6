// Quotas, and how much of them is in use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fields.h"

namespace provost {

// As limits, an absent figure is no limit.
struct QuotaFigures {
  std::optional<std::uint64_t> operations;  // running at once
  std::optional<std::uint64_t> queued;
  std::optional<std::uint64_t> operations_per_minute;
  std::optional<std::uint64_t> environments;  // living ones
  std::optional<std::uint64_t> memory_mb;
  std::optional<double> cpu;

  bool operator==(const QuotaFigures&) const = default;

  static void describe(auto& self, auto& field) {
    field("operations", self.operations);
    field("queued", self.queued);
    field("operations_per_minute", self.operations_per_minute);
    field("environments", self.environments);
    field("memory_mb", self.memory_mb);
    field("cpu", self.cpu);
  }
};

enum class QuotaScope : std::uint8_t { machine, tenant, subject };
constexpr auto names_of(QuotaScope) {
  return names("machine", "tenant", "subject");
}

// A subject's use includes that of all to whom it has delegated.
struct QuotaReport {
  QuotaScope scope = QuotaScope::machine;
  std::optional<std::string> tenant;
  std::optional<std::string> subject;
  QuotaFigures limits;
  QuotaFigures used;  // `operations_per_minute` only where it is limited

  static void describe(auto& self, auto& field) {
    field("scope", self.scope);
    field("tenant", self.tenant);
    field("subject", self.subject);
    field("limits", self.limits);
    field("used", self.used);
  }
};

}  // namespace provost
