// The verifier's findings, and the evidence that they rest on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace provost {

enum class Verdict : std::uint8_t { unverified, verified, failed, inconclusive };
constexpr auto names_of(Verdict) {
  return names("unverified", "verified", "failed", "inconclusive");
}

// `skipped`: an earlier check had already failed, so this one's environment was not started.
enum class CheckStatus : std::uint8_t { inconclusive, passed, failed, skipped };
constexpr auto names_of(CheckStatus) {
  return names("inconclusive", "passed", "failed", "skipped");
}

struct TestCounts {
  std::uint64_t total = 0;
  std::uint64_t failed = 0;  // failures and errors
  std::uint64_t skipped = 0;

  static void describe(auto& self, auto& field) {
    field("total", self.total);
    field("failed", self.failed);
    field("skipped", self.skipped);
  }
};

struct CheckResult {
  std::string type;
  std::string name;  // the check in a few words, as in "npm test" or "only src/**"
  CheckStatus status = CheckStatus::inconclusive;
  std::string detail;
  std::string declared_by;
  std::optional<std::string> evidence_id;
  std::optional<int> exit_code;
  std::optional<TestCounts> tests;
  std::vector<std::string> artifact_ids;
  bool restricted = false;  // `detail` may reveal acceptance files, so agents do not get it

  static void describe(auto& self, auto& field) {
    field("type", self.type);
    field("name", self.name);
    field("status", self.status);
    field("detail", self.detail);
    field("declared_by", self.declared_by);
    field("evidence_id", self.evidence_id);
    field("exit_code", self.exit_code);
    field("tests", self.tests);
    field("artifact_ids", self.artifact_ids);
    field("restricted", self.restricted);
  }
};

// A fact that Provost read itself, as opposed to one that the action claimed.
struct Evidence {
  std::string evidence_id;
  std::string run_id;
  std::string operation_id;
  std::string environment_id;  // where it was read
  std::string type;            // "execution" for the action itself, else the check's type
  Time observed_at;
  std::optional<int> exit_code;
  std::optional<std::string> stdout_hash;
  std::optional<std::string> stderr_hash;
  std::optional<std::string> path;
  std::optional<std::string> content_hash;  // of the file, the output or the patch that was read
  std::vector<std::string> artifact_ids;

  static void describe(auto& self, auto& field) {
    field("evidence_id", self.evidence_id);
    field("run_id", self.run_id);
    field("operation_id", self.operation_id);
    field("environment_id", self.environment_id);
    field("type", self.type);
    field("observed_at", self.observed_at);
    field("exit_code", self.exit_code);
    field("stdout_hash", self.stdout_hash);
    field("stderr_hash", self.stderr_hash);
    field("path", self.path);
    field("content_hash", self.content_hash);
    field("artifact_ids", self.artifact_ids);
  }
};

}  // namespace provost
