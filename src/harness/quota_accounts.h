// What the machine, each tenant and each subject holds, beside its limits. Whatever a subject
// holds is entered in every account above it too. Not safe to use from several threads.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/over_quota.h"
#include "control/policy/quota_settings.h"

namespace provost {

using Instant = std::chrono::steady_clock::time_point;

// The limits of a sandbox, or the sum of several.
struct Footprint {
  std::uint64_t memory_mb = 0;
  std::uint64_t millicpus = 0;

  static Footprint of(std::uint64_t memory_mb, double cpu);

  bool empty() const { return memory_mb == 0 && millicpus == 0; }
  Footprint operator+(const Footprint& other) const {
    return {memory_mb + other.memory_mb, millicpus + other.millicpus};
  }
  Footprint operator-(const Footprint& other) const {
    return {memory_mb - other.memory_mb, millicpus - other.millicpus};
  }
};

struct QuotaAccount {
  std::string tenant;   // empty: the machine's
  std::string subject;  // empty: the tenant's; with a final slash: one's own, without delegates
  QuotaFigures limits;

  std::uint64_t running = 0;
  std::uint64_t waiting = 0;
  std::uint64_t environments = 0;
  Footprint of_running;
  Footprint of_environments;
  std::deque<Instant> admissions;  // of the last minute, if their number is limited
  std::uint64_t turn = 0;          // the lower, the longer ago it had a place

  bool is_full() const { return limits.operations && running >= *limits.operations; }
  bool limits_holdings() const { return limits.environments || limits.memory_mb || limits.cpu; }
  bool can_hold(const Footprint& total) const;

  // Each of these gives the refusal, if there is one.
  std::optional<OverQuota> refuse_rate(Instant at);
  std::optional<OverQuota> refuse_environment() const;
  // For a sandbox that would not fit even if no operation ran.
  std::optional<OverQuota> refuse_footprint(const Footprint& asked, const Footprint& beside) const;
  // For one that does not fit beside those that run.
  std::optional<OverQuota> refuse_footprint_now(const Footprint& asked) const;
  // `waiting` includes the newcomer.
  std::optional<OverQuota> refuse_queue() const;

  void forget_old_admissions(Instant at);
  std::string title() const;
  QuotaReport report() const;
};

// From the machine's account down to a subject's own.
using AccountPath = std::vector<QuotaAccount*>;

class QuotaAccounts {
 public:
  // False if they are the ones that it has.
  bool apply(std::shared_ptr<const QuotaSettings> settings);

  // The accounts last at least until sweep(), and for as long as they hold anything.
  AccountPath path_of(const std::string& tenant, const std::string& subject);
  // Now and then, drops those that hold nothing.
  void sweep(Instant at);

  std::uint64_t next_turn() { return ++turns_; }
  auto& all() { return accounts_; }

 private:
  QuotaAccount* open(const std::string& tenant, std::string subject);

  std::shared_ptr<const QuotaSettings> settings_ = std::make_shared<const QuotaSettings>();
  std::map<std::pair<std::string, std::string>, QuotaAccount> accounts_;
  std::size_t size_after_sweep_ = 0;
  std::uint64_t turns_ = 0;
};

}  // namespace provost
