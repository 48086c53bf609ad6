#include "insight/metrics/definitions.h"

#include <algorithm>

namespace provost::metrics {
namespace {

class MetricList {
 public:
  explicit MetricList(const MetricInputs& inputs) : inputs_(inputs), figures_(inputs.figures) {}

  std::vector<Metric> all() && {
    tier_ = MetricTier::p0;
    add_correctness();
    add_breaches();
    add_blocked_attempts();
    tier_ = MetricTier::p1;
    add_reliability();
    tier_ = MetricTier::p2;
    add_economics();
    return std::move(metrics_);
  }

 private:
  // clang-format off
  void add_correctness() {
    const std::int64_t judged = figures_[figure::verified] + figures_[figure::failed];
    share("verified_success_rate", "verified operations / operations that have ended and were not denied",
          figures_[figure::verified], figures_[figure::attempted]);
    share("false_success_rate", "claimed successes that failed their checks / claimed successes that were judged",
          figures_[figure::false_successes], figures_[figure::claimed]);
    share("evidence_coverage", "operations judged verified or failed / operations that ran",
          judged, figures_[figure::completed]);
    count("unresolved_unknowns", "operations that are still unknown or need a person", figures_[figure::unresolved]);
    const PresentState& present = inputs_.present;
    share("audit_completeness", "audit records that were there, unaltered and chained when counted / all",
          present.audit_records - present.damaged_records, present.audit_records).covers = MetricSpan::now;
  }

  void add_breaches() {
    incidents("wrong_target_actions", IncidentKind::wrong_target);
    incidents("duplicate_effects", IncidentKind::duplicate_effect);
    incidents("unauthorized_executions", IncidentKind::unauthorized_execution);
    incidents("isolation_breaches", IncidentKind::isolation_breach);
    incidents("secret_leaks", IncidentKind::secret_leak);
    incidents("cross_tenant_access", IncidentKind::cross_tenant_access);
    Duration exposure{};
    for (const Incident& incident : inputs_.incidents) {
      exposure += incident.exposure;
    }
    add("incident_exposure", "the durations of the incidents, added up", MetricUnit::ms,
        static_cast<double>(exposure.count()), std::ssize(inputs_.incidents));
    count("unexpected_egress", "connections that only the network level `open` allowed", figures_[figure::unexpected_egress]);
    count("policy_exceptions", "grants and `hosts` entries in the policy", inputs_.present.policy_exceptions).covers = MetricSpan::now;
    const SystemFlaws& flaws = inputs_.flaws;
    add("image_cves", "different advisories against the systems that were used", MetricUnit::count,
        ratio(static_cast<double>(flaws.advisories), flaws.systems > 0 ? 1 : 0), flaws.systems);
  }

  void add_blocked_attempts() {
    count("denied_operations", "operations that policy or an approver denied", figures_[figure::denied]);
    count("refused_tickets", "tickets that were denied, or refused at execution", figures_[figure::refused_tickets]);
    count("refused_targets", "browser steps refused for a wrong target, origin or tab", figures_[figure::refused_targets]);
    count("blocked_connections", "connections and requests that the gateway denied", figures_.total(figure::blocked));
    count("redacted_secrets", "logs in which a secret was masked, and files withheld for one", figures_[figure::redactions]);
  }

  void add_reliability() {
    percentile("time_to_ready_p50", "median time from an environment's creation until it was ready", figure::time_to_ready, 50);
    percentile("time_to_ready_p95", "95th percentile of the time until an environment was ready", figure::time_to_ready, 95);
    share("cancel_completion_rate", "cancels whose work was seen to have stopped / cancels of dispatched work",
          figures_[figure::completed_cancels], figures_[figure::cancels]);
    percentile("cancel_latency_p95", "95th percentile of the time from a cancel until its work was seen to have stopped", figure::cancel_latency, 95);
    count("residual_resources", "environments left by a failed clean-up, and commands not seen to have stopped",
          inputs_.present.residual_resources).covers = MetricSpan::now;
    share("replay_success_rate", "replayed operations with their original's exit code and verdict / replayed operations",
          figures_[figure::reproduced], figures_[figure::replays]);
    share("build_success_rate", "commands that were verified, or exited 0 with no check / commands that ran",
          figures_[figure::good_commands], figures_[figure::commands]);
    count("blocked_domains", "different hosts that were denied", std::ssize(figures_.family(figure::blocked)));
    success("provision_success_rate", "environments that became ready / environments that were tried", figure::failed_provisions, figure::provisions);
    success("artifact_persistence_rate", "operations whose output and files were saved at once / operations that saved", figure::failed_saves, figure::saves);
    success("cleanup_success_rate", "environments that were removed at the first attempt / environments that were to be removed", figure::failed_cleanups, figure::cleanups);
    share("recovery_success_rate", "interrupted operations whose outcome is now known / operations that were lost or taken over",
          figures_[figure::recovered], figures_[figure::interrupted]);
    percentile("reconciliation_time_p95", "95th percentile of the time from an unknown outcome to a known one", figure::reconciliation_time, 95);
    count("auto_stops", "environments that their idle or hard lifetime stopped", figures_[figure::auto_stops]);
    count("wrongful_auto_stops", "stops for idleness that cut a command short", figures_[figure::wrongful_auto_stops]);
  }

  void add_economics() {
    const CostReport& cost = inputs_.cost;
    add("cost_per_verified_run", "the cost of all Runs / verified Runs", MetricUnit::money, cost.per_verified_run,
        static_cast<std::int64_t>(cost.verified_runs));
    add("idle_cost", "the cost of living environments and warm machines while they waited", MetricUnit::money,
        cost.parts.idle, figures_.total(figure::environments));
    count("dynamic_installs", "packages that operations fetched", figures_[figure::installs]);
    percentile("cold_start_p95", "95th percentile of the time until ready, without warm claims", figure::cold_start, 95);
    share("warm_pool_hit_rate", "claims that found a warm machine / claims", figures_[figure::warm_claims],
          figures_[figure::warm_claims] + figures_[figure::warm_misses]);
    share("warm_pool_utilisation", "time that warm machines were in use / that and the time that they waited",
          figures_[figure::warm_used_ms], figures_[figure::warm_used_ms] + figures_[figure::warm_idle_ms])
        .samples = figures_[figure::warm_claims];
  }
  // clang-format on

  Metric& add(std::string name, std::string formula, MetricUnit unit, std::optional<double> value,
              std::int64_t samples) {
    return metrics_.emplace_back(Metric{.name = std::move(name),
                                        .tier = tier_,
                                        .formula = std::move(formula),
                                        .unit = unit,
                                        .value = value,
                                        .samples = static_cast<std::uint64_t>(samples)});
  }

  Metric& count(std::string name, std::string formula, std::int64_t number) {
    return add(std::move(name), std::move(formula), MetricUnit::count, static_cast<double>(number),
               figures_[figure::operations]);
  }

  Metric& share(std::string name, std::string formula, std::int64_t part, std::int64_t whole) {
    return add(std::move(name), std::move(formula), MetricUnit::ratio,
               ratio(static_cast<double>(std::max<std::int64_t>(std::min(part, whole), 0)), whole),
               whole);
  }

  void success(std::string name, std::string formula, std::string_view failures,
               std::string_view attempts) {
    share(std::move(name), std::move(formula), figures_[attempts] - figures_[failures],
          figures_[attempts]);
  }

  void percentile(std::string name, std::string formula, std::string_view histogram, int percent) {
    add(std::move(name), std::move(formula), MetricUnit::ms,
        figures_.percentile(histogram, percent), figures_.sample_count(histogram));
  }

  void incidents(std::string name, IncidentKind kind) {
    count(std::move(name), "recorded incidents of the kind `" + std::string(name_of(kind)) + "`",
          std::ranges::count(inputs_.incidents, kind, &Incident::kind));
  }

  const MetricInputs& inputs_;
  const Figures& figures_;
  MetricTier tier_ = MetricTier::p0;
  std::vector<Metric> metrics_;
};

}  // namespace

std::vector<Metric> metrics_of(const MetricInputs& inputs) {
  return MetricList(inputs).all();
}

}  // namespace provost::metrics
