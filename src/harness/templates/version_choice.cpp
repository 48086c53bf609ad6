#include "harness/templates/version_choice.h"

#include <cmath>

#include "base/hash.h"
#include "control/templates/rollout_book.h"
#include "control/templates/template_catalog.h"
#include "harness/services.h"
#include "harness/templates/templates.h"

namespace provost {
namespace {

// Of a Run's latest operations, which may be on other templates.
constexpr std::size_t most_looked_back = 100;

// A profile is bound to one system.
bool leaves_version_open(const EnvironmentSpec& spec) {
  return !spec.origin.image && spec.image.empty() && spec.profile.empty() &&
         !spec.template_name.empty() && spec.template_name.find(':') == std::string::npos;
}

// Each Run has a fixed place among 10,000, so a larger share only adds Runs to the candidate.
// Agents are not shown the microsecond of the start, so they cannot work out the place of an id.
const RolloutVersion& draw_version(const TemplateRollout& rollout, const RunKey& run) {
  const std::string hash =
      sha256(rollout.template_name + " " + format_time(rollout.started_at) + " " + run.id);
  const long long place = std::stoll(hash.substr(hash.size() - 12), nullptr, 16) % 10'000;
  return place < std::llround(rollout.share_percent * 100) ? rollout.candidate : rollout.baseline;
}

std::optional<std::string> digest_begun_with(Services& services, const std::string& tenant,
                                             const std::string& name, const Proposal& proposal) {
  std::vector<std::string> ids{proposal.operation_id};
  if (!proposal.run_id.empty()) {
    for (OperationSummary& earlier : services.ledger.list(
             tenant, std::nullopt, {.run_id = proposal.run_id, .limit = most_looked_back})) {
      ids.push_back(std::move(earlier.operation_id));
    }
  }
  for (const std::string& id : ids) {
    const std::optional<Operation> operation = services.ledger.find(tenant, id);
    if (operation && operation->proposal.environment.template_name == name &&
        !operation->provenance.template_digest.empty()) {
      return operation->provenance.template_digest;
    }
  }
  return std::nullopt;
}

// Nothing: what the name stands for.
std::optional<std::string> digest_for_run(Services& services, const std::string& tenant,
                                          const std::string& name, const Proposal& proposal) {
  const bool has_run_id = !proposal.run_id.empty();
  const RunKey run{has_run_id ? proposal.run_id : proposal.operation_id, has_run_id};
  if (run.id.empty()) {
    return std::nullopt;
  }
  if (std::optional<std::string> begun = digest_begun_with(services, tenant, name, proposal)) {
    return begun;
  }
  RolloutBook book(services.database, services.audit);
  if (std::optional<std::string> dealt = book.find_dealt(tenant, name, run)) {
    return dealt;
  }
  const std::optional<TemplateRollout> rollout = book.find_latest(tenant, name);
  if (!rollout || rollout->state != RolloutState::active) {
    return std::nullopt;
  }
  return book.deal(tenant, name, run, draw_version(*rollout, run).digest);
}

}  // namespace

void resolve_for_run(Services& services, const Identity& caller, const Proposal& proposal,
                     EnvironmentSpec& spec) {
  TemplateCatalog catalog(services.database, services.audit);
  const std::string& name = spec.template_name;
  if (const std::optional<DefaultVersion> usual =
          leaves_version_open(spec) ? catalog.find_default(caller.tenant, name) : std::nullopt) {
    const std::optional<std::string> own =
        usual->has_rollouts ? digest_for_run(services, caller.tenant, name, proposal)
                            : std::nullopt;
    if (auto record = catalog.use_image(caller.tenant, own.value_or(usual->digest))) {
      spec.origin.image = std::move(record->image);
      return;
    }
  }
  services.templates->resolve(caller, spec);
}

std::vector<Proposal> on_rollout_versions(Services& services, const Identity& caller,
                                          const Proposal& proposal) {
  const EnvironmentSpec& spec = proposal.environment;
  const std::optional<TemplateRollout> rollout =
      leaves_version_open(spec) && spec.reference.empty()
          ? RolloutBook(services.database, services.audit)
                .find_latest(caller.tenant, spec.template_name)
          : std::nullopt;
  std::vector<Proposal> proposals;
  if (!rollout) {
    return proposals;
  }
  TemplateCatalog catalog(services.database, services.audit);
  for (const RolloutVersion* side : {&rollout->baseline, &rollout->candidate}) {
    if (std::optional<TemplateRecord> record = catalog.use_image(caller.tenant, side->digest)) {
      proposals.emplace_back(proposal).environment.origin.image = std::move(record->image);
    }
  }
  return proposals;
}

bool is_being_rolled_out(Services& services, const std::string& tenant, const std::string& name,
                         const std::string& digest) {
  const std::optional<TemplateRollout> rollout =
      RolloutBook(services.database, services.audit).find_latest(tenant, name);
  return rollout && rollout->state == RolloutState::active &&
         (rollout->baseline.digest == digest || rollout->candidate.digest == digest);
}

std::uint64_t version_in_place_of(Services& services, const Identity& caller,
                                  const std::string& name, std::uint64_t tagged,
                                  const std::string& operation_id) {
  RolloutBook book(services.database, services.audit);
  const std::optional<TemplateRollout> rollout = book.find_latest(caller.tenant, name);
  if (rollout && rollout->state == RolloutState::active) {
    const RunKey run{operation_id};
    const RolloutVersion& drawn = draw_version(*rollout, run);
    book.deal(caller.tenant, name, run, drawn.digest);
    return drawn.version;
  }
  const TemplateCatalog catalog(services.database, services.audit);
  const std::optional<TemplateRecord> record =
      catalog.find(caller.tenant, name, static_cast<std::int64_t>(tagged));
  const bool is_replaced =
      rollout && rollout->state == RolloutState::promoted && rollout->baseline.version == tagged;
  if (is_replaced || (record && record->held)) {
    const std::optional<TemplateRecord> usual = catalog.find(caller.tenant, name);
    return usual ? usual->version : tagged;
  }
  return tagged;
}

}  // namespace provost
