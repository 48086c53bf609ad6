#include "harness/reruns/replay_site.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "harness/living/environments.h"
#include "harness/reruns/hold_back.h"
#include "harness/reruns/repetition.h"
#include "harness/services.h"

namespace provost {
namespace {

// A command that a person ended, by typing or by a signal that it caught, might never end now.
std::optional<Duration> bounded_timeout(const Operation& original) {
  if (!original.result || !original.started_at || !original.finished_at) {
    return original.proposal.timeout;
  }
  const Duration bound =
      (std::chrono::ceil<Duration>(*original.finished_at - *original.started_at) * 10) +
      std::chrono::minutes(2);
  return bound < original.proposal.timeout.value_or(default_timeout) ? bound
                                                                     : original.proposal.timeout;
}

}  // namespace

ReplaySite::ReplaySite(Services& services, Harness& harness, const Identity& caller,
                       const ReplayRequest& request, const Scene& scene, std::string run_id)
    : services_(services),
      harness_(harness),
      caller_(caller),
      request_(request),
      scene_(scene),
      run_id_(std::move(run_id)) {
  if (scene.environment.purpose == Purpose::living) {
    create_living();
  }
}

ReplaySite::~ReplaySite() {
  try {
    for (const std::shared_ptr<LiveOperation>& live : running_) {
      live->interrupts().cancel();
    }
    for (const std::shared_ptr<LiveOperation>& live : running_) {
      harness_.cancel(caller_, live->operation_id());
    }
    if (spec_ && !spec_->reference.empty()) {
      harness_.environments().destroy(caller_, spec_->reference, Unsaved::discard);
    }
  } catch (const std::exception& error) {
    log_line("cannot clean up after the replay " + run_id_ + ": " + error.what());
  }
}

std::shared_ptr<LiveOperation> ReplaySite::start(const Operation& original) {
  Proposal proposal = sent_proposal(services_, original);
  if (!spec_) {
    spec_ = rebuilt(proposal.environment);
  }
  proposal.operation_id.clear();
  proposal.run_id = run_id_;
  proposal.environment = *spec_;
  proposal.timeout = bounded_timeout(original);
  // With the original's labels it would be listed, counted and cancelled as one of its batch.
  proposal.labels = {{"replay_of", request_.of}};
  for (Check& check : proposal.checks) {
    if (CommandCheck* command = site_of(check)) {
      command->grants = reading_only(std::move(command->grants), scene_.reached);
    }
  }
  std::erase_if(running_, [](const auto& live) { return live->progress().finished; });
  const SubmitOptions options{.replay_of = original.operation_id, .slot = slot_};
  return running_.emplace_back(harness_.submit(caller_, std::move(proposal), options).operation);
}

EnvironmentSpec ReplaySite::rebuilt(EnvironmentSpec spec) const {
  Origin& origin = spec.origin = scene_.environment.spec.origin;
  origin.device_paths.clear();
  origin.blank_volumes = true;
  spec.write = false;
  const EnvironmentSpec& recorded = scene_.environment.spec;
  if (!request_.provider.empty()) {
    spec.provider = request_.provider;
  }
  // It may have been its provider's usual one.
  if (spec.image.empty() && spec.template_name.empty()) {
    spec.image = recorded.image;
  }
  spec.grants = reading_only(std::move(spec.grants), scene_.reached);
  if (!origin.image_workspace.empty()) {
    spec.workspace =
        std::string(image_workspace_prefix) + std::exchange(origin.image_workspace, "");
  }
  if (!request_.template_name.empty() || !request_.image.empty()) {
    spec.template_name = request_.template_name;
    spec.image = request_.image;
    origin.image.reset();
  }
  return spec;
}

void ReplaySite::create_living() {
  const EnvironmentRecord& record = scene_.environment;
  const LivingTerms& terms = record.terms;
  // If the daemon dies during the replay, the idle lifetime ends it.
  EnvironmentSpec spec = rebuilt(record.spec);
  // A record has its provider's level, and not the one that was asked for.
  if (spec.provider_name() != record.provider) {
    spec.isolation = Isolation::container;
  }
  const EnvironmentRequest request{.spec = std::move(spec),
                                   .terms = {.idle_ttl = std::chrono::minutes(10),
                                             .persistence = Persistence::ephemeral,
                                             .start = terms.start,
                                             .ready = terms.ready,
                                             .ready_timeout = terms.ready_timeout,
                                             .artifact_scope = terms.artifact_scope,
                                             .labels = {{"replay_of", request_.of}}}};
  spec_ =
      EnvironmentSpec{.reference = harness_.environments().create(caller_, request).environment_id};
}

}  // namespace provost
