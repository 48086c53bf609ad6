#include "insight/rollout/template_rollouts.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <fmt/format.h>

#include "base/log.h"
#include "base/text.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/administration.h"
#include "harness/services.h"
#include "insight/rollout/checking.h"
#include "insight/rollout/statistics.h"

namespace provost {
namespace {

constexpr Duration between_looks = std::chrono::seconds(2);
// The rest is this many times as long as the look took, so that many Runs make looks rarer.
constexpr int rest_for_each_look = 20;
constexpr Duration longest_rest = std::chrono::seconds(15);

RolloutBook book_for(Services& services, const Identity& caller) {
  if (!is_administrator(caller)) {
    throw Error(ErrorKind::forbidden, "only the owner and admins can see or change roll-outs");
  }
  return {services.database, services.audit};
}

RolloutTally tally_side(Services& services, const std::string& tenant,
                        const TemplateRollout& active, const RolloutVersion& side) {
  return rollout::tally_of(
      rollout::read_dealt(services, tenant, active.template_name, side.digest));
}

// Returns how long it took.
Duration give_up_on_failing(Services& services) {
  const Time began = now();
  RolloutBook book(services.database, services.audit);
  for (const auto& [tenant, active] : book.list_active()) {
    if (!active.auto_rollback) {
      continue;
    }
    RolloutTallies tallies{.candidate = tally_side(services, tenant, active, active.candidate)};
    if (tallies.candidate.failed == 0) {
      continue;
    }
    tallies.baseline = tally_side(services, tenant, active, active.baseline);
    if (rollout::fails_more_often(tallies, active.max_failure_rise_percent)) {
      const std::string reason = rollout::describe_tallies(tallies, active);
      book.give_up(tenant, active, reason);
      log_line(fmt::format("rolled back a template of the tenant {}: {}", tenant, reason));
    }
  }
  return std::chrono::ceil<Duration>(now() - began);
}

}  // namespace

TemplateRollouts::TemplateRollouts(Services& services, Harness& harness,
                                   std::function<PriceList()> prices)
    : services_(services),
      harness_(harness),
      prices_(std::move(prices)),
      watcher_([this](const std::stop_token& stop) { watch_live_runs(stop); }) {}

TemplateRollout TemplateRollouts::start(const Identity& caller, const RolloutStart& request) {
  RolloutBook book = book_for(services_, caller);
  request.validate();
  return book.start(caller, request);
}

std::vector<TemplateRollout> TemplateRollouts::list(const Identity& caller) const {
  return book_for(services_, caller).list(caller.tenant);
}

TemplateRollout TemplateRollouts::show(const Identity& caller, const std::string& name) const {
  const RolloutBook book = book_for(services_, caller);
  TemplateRollout latest = book.require_latest(caller.tenant, name);
  latest.live = rollout::tally(rollout::read_live_runs(services_, caller.tenant, latest));
  latest.last_check = book.find_report(caller.tenant, latest);
  return latest;
}

TemplateRollout TemplateRollouts::set_share(const Identity& caller, const std::string& name,
                                            const RolloutShare& request) {
  RolloutBook book = book_for(services_, caller);
  request.validate();
  return book.set_share(caller, name, request.share_percent);
}

RolloutReport TemplateRollouts::check(const Identity& caller, const std::string& name,
                                      const RolloutCheck& request, const ReplayWatcher& watcher) {
  RolloutBook book = book_for(services_, caller);
  request.validate();
  const TemplateRollout active = book.require_active(caller.tenant, name);
  services_.refresh_policy();
  RolloutReport report =
      rollout::check_candidate({services_, harness_, caller, active, watcher}, request, prices_());
  book.record_check(caller, active, report);
  return report;
}

TemplateRollout TemplateRollouts::promote(const Identity& caller, const std::string& name,
                                          const RolloutPromotion& request) {
  return book_for(services_, caller).promote(caller, name, request.force);
}

TemplateRollout TemplateRollouts::roll_back(const Identity& caller, const std::string& name,
                                            const RolloutRollback& request) {
  RolloutBook book = book_for(services_, caller);
  request.validate();
  return book.roll_back(caller, name,
                        redact(services_.secrets.patterns(caller.tenant), request.reason));
}

void TemplateRollouts::watch_live_runs(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  Duration rest = between_looks;
  while (!stopped.wait_for(lock, stop, rest, [&] { return stop.stop_requested(); })) {
    try {
      rest = std::clamp(give_up_on_failing(services_) * rest_for_each_look, between_looks,
                        longest_rest);
    } catch (const std::exception& error) {
      log_line(std::string("cannot watch the roll-outs of templates: ") + error.what());
      rest = longest_rest;
    }
  }
}

}  // namespace provost
