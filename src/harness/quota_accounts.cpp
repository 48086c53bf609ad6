#include "harness/quota_accounts.h"

#include <cmath>

#include <fmt/format.h>

#include "base/units.h"

namespace provost {
namespace {

constexpr std::chrono::minutes rate_window(1);
constexpr double millicpus_per_cpu = 1000;

double processors_in(const Footprint& footprint) {
  return static_cast<double>(footprint.millicpus) / millicpus_per_cpu;
}

OverQuota over_quota(const QuotaAccount& account, const std::string& quota, const auto& limit,
                     const std::string& cause, std::optional<std::chrono::seconds> retry = {}) {
  return {quota,
          fmt::format("the quota `{}` of {} is {}, and {}", quota, account.title(), limit, cause),
          retry};
}

std::string cause_of_misfit(const std::string& flag, const std::string& asked,
                            const std::optional<std::string>& held) {
  return "this needs " + asked + (held ? " while living environments hold " + *held : "") +
         "; ask for less with --" + flag + (held ? ", or destroy one" : "");
}

}  // namespace

Footprint Footprint::of(std::uint64_t memory_mb, double cpu) {
  return {memory_mb, static_cast<std::uint64_t>(std::llround(cpu * millicpus_per_cpu))};
}

bool QuotaAccount::can_hold(const Footprint& total) const {
  return (!limits.memory_mb || total.memory_mb <= *limits.memory_mb) &&
         (!limits.cpu || total.millicpus <= Footprint::of(0, *limits.cpu).millicpus);
}

std::optional<OverQuota> QuotaAccount::refuse_rate(Instant at) {
  forget_old_admissions(at);
  const std::optional<std::uint64_t> most = limits.operations_per_minute;
  if (!most || admissions.size() < *most) {
    return std::nullopt;
  }
  const Instant room_at = admissions[admissions.size() - *most] + rate_window;
  const auto pause = std::chrono::ceil<std::chrono::seconds>(room_at - at);
  return over_quota(*this, "operations_per_minute", *most,
                    "it is used up; try again in " + format_duration(pause), pause);
}

std::optional<OverQuota> QuotaAccount::refuse_environment() const {
  if (!limits.environments || environments < *limits.environments) {
    return std::nullopt;
  }
  return over_quota(*this, "environments", *limits.environments,
                    environments == 0 ? "so it can have no living environment"
                                      : fmt::format("it has {}; destroy one", environments));
}

std::optional<OverQuota> QuotaAccount::refuse_footprint(const Footprint& asked,
                                                        const Footprint& beside) const {
  if (asked.empty() || can_hold(asked + beside)) {
    return std::nullopt;
  }
  const auto unless_none = [&](const std::string& held) {
    return beside.empty() ? std::nullopt : std::optional(held);
  };
  if (!can_hold({.memory_mb = asked.memory_mb + beside.memory_mb})) {
    return over_quota(*this, "memory", format_size(limits.memory_mb.value_or(0) * mebibyte),
                      cause_of_misfit("memory", format_size(asked.memory_mb * mebibyte),
                                      unless_none(format_size(beside.memory_mb * mebibyte))));
  }
  return over_quota(*this, "cpu", limits.cpu.value_or(0),
                    cause_of_misfit("cpu", fmt::format("{}", processors_in(asked)),
                                    unless_none(fmt::format("{}", processors_in(beside)))));
}

std::optional<OverQuota> QuotaAccount::refuse_footprint_now(const Footprint& asked) const {
  const Footprint total = of_running + of_environments + asked;
  const std::string cause =
      "it has no room for this call's sandbox beside its task's and the others";
  if (can_hold(total)) {
    return std::nullopt;
  }
  if (!can_hold({.memory_mb = total.memory_mb})) {
    return over_quota(*this, "memory", format_size(limits.memory_mb.value_or(0) * mebibyte), cause);
  }
  return over_quota(*this, "cpu", limits.cpu.value_or(0), cause);
}

std::optional<OverQuota> QuotaAccount::refuse_queue() const {
  if (!limits.queued || waiting <= *limits.queued) {
    return std::nullopt;
  }
  return over_quota(*this, "queued", *limits.queued,
                    "there is no room to run or to wait; try again later", std::chrono::seconds(1));
}

void QuotaAccount::forget_old_admissions(Instant at) {
  while (!admissions.empty() && admissions.front() + rate_window <= at) {
    admissions.pop_front();
  }
}

std::string QuotaAccount::title() const {
  return subject.empty() ? "the tenant " + tenant : subject + " with its sub-agents";
}

QuotaReport QuotaAccount::report() const {
  const Footprint held = of_running + of_environments;
  QuotaReport result{
      .limits = limits,
      .used = {running, waiting, std::nullopt, environments, held.memory_mb, processors_in(held)}};
  if (limits.operations_per_minute) {
    result.used.operations_per_minute = admissions.size();
  }
  if (!tenant.empty()) {
    result.scope = QuotaScope::tenant;
    result.tenant = tenant;
  }
  if (!subject.empty()) {
    result.scope = QuotaScope::subject;
    result.subject = subject;
  }
  return result;
}

bool QuotaAccounts::apply(std::shared_ptr<const QuotaSettings> settings) {
  if (settings == settings_) {
    return false;
  }
  settings_ = std::move(settings);
  for (auto& [key, account] : accounts_) {
    account.limits = settings_->limits_of(account.tenant, account.subject);
  }
  return true;
}

AccountPath QuotaAccounts::path_of(const std::string& tenant, const std::string& subject) {
  AccountPath path{open("", ""), open(tenant, "")};
  const std::string own = subject + "/";
  for (std::size_t end = own.find('/'); end != std::string::npos; end = own.find('/', end + 1)) {
    path.push_back(open(tenant, own.substr(0, end)));
  }
  path.push_back(open(tenant, own));
  return path;
}

void QuotaAccounts::sweep(Instant at) {
  constexpr std::size_t few = 256;
  if (accounts_.size() < few + (2 * size_after_sweep_)) {
    return;
  }
  for (auto& [key, account] : accounts_) {
    account.forget_old_admissions(at);
  }
  std::erase_if(accounts_, [](const auto& entry) {
    const QuotaAccount& account = entry.second;
    return account.running + account.waiting + account.environments == 0 &&
           account.admissions.empty();
  });
  size_after_sweep_ = accounts_.size();
}

QuotaAccount* QuotaAccounts::open(const std::string& tenant, std::string subject) {
  const auto [entry, is_new] = accounts_.try_emplace({tenant, subject});
  QuotaAccount& account = entry->second;
  if (is_new) {
    account.limits = settings_->limits_of(tenant, subject);
    account.tenant = tenant;
    account.subject = std::move(subject);
    account.turn = next_turn();
  }
  return &account;
}

}  // namespace provost
