#include "harness/e2b/sandboxes.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/approvals/approval_store.h"
#include "control/environments/description.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/template_choice.h"
#include "harness/e2b/volumes/tenant_volumes.h"
#include "harness/harness.h"
#include "harness/living/environments.h"
#include "harness/living/measuring.h"
#include "harness/records.h"
#include "harness/replicas/whereabouts.h"

namespace provost::e2b {
namespace {

constexpr const char* request_label = "e2b.request";
constexpr std::size_t seed_digits = 12;
constexpr std::size_t most_holders = 16;
constexpr std::size_t most_samples = 720;

std::string mark_of_key(const Parts& parts, const Identity& caller, const std::string& key) {
  return key.empty()
             ? ""
             : parts.passes.derive("key", caller.tenant + " " + caller.subject() + " " + key);
}

std::string mark_of_request(const Parts& parts, const SandboxRecord& record) {
  return parts.passes.derive("attempt", record.key_mark + " " + record.request_hash).substr(0, 24);
}

void set_terms(const Parts& parts, LivingTerms& terms, const SandboxRecord& record) {
  terms.name = record.sandbox_id;
  terms.labels["api"] = "e2b";
  terms.labels[request_label] = mark_of_request(parts, record);
  terms.idle_ttl = longest_life;
  terms.hard_ttl = std::min(record.timeout + record.lifecycle.life_after_timeout(), longest_life);
}

// It is part of host names, so it has only letters and digits. Its second half shows that it was
// made here, for this subject.
std::string id_from(const Parts& parts, const Identity& caller, const std::string& seed) {
  return "i" + seed +
         parts.passes.derive("sandbox id", caller.tenant + " " + caller.subject() + " " + seed)
             .substr(0, seed_digits);
}

// The ids in the caller's open approvals of the same request. Those that are approved come first.
std::vector<std::string> awaited_ids(const Parts& parts, const Identity& caller,
                                     const SandboxRecord& record) {
  const std::string mark = mark_of_request(parts, record);
  std::vector<std::string> ids;
  Snapshot snapshot = parts.services.database.read();
  for (const Approval& approval : open_approvals(snapshot)) {
    const auto* action = std::get_if<LifecycleAction>(&approval.proposal.action);
    if (action == nullptr || approval.caller != caller || action->terms.name.empty() ||
        action->terms.name != id_from(parts, caller, action->terms.name.substr(1, seed_digits))) {
      continue;
    }
    const auto label = action->terms.labels.find(request_label);
    if (label != action->terms.labels.end() && label->second == mark) {
      ids.insert(approval.state == ApprovalState::approved ? ids.begin() : ids.end(),
                 action->terms.name);
    }
  }
  return ids;
}

bool was_used(const Parts& parts, const Identity& caller, const std::string& sandbox_id) {
  try {
    parts.harness.environments().show(caller, sandbox_id);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      throw;
    }
    return false;
  }
}

void validate_metadata(const std::map<std::string, std::string>& metadata,
                       const SharedPatterns& secrets) {
  validate_count(metadata.size(), 256, "keys of metadata");
  for (const auto& [key, value] : metadata) {
    validate_text(key, kibibyte, "a key of the metadata");
    validate_text(value, 16 * kibibyte, "the metadata " + in_backticks(key));
    if (secrets && (redact(secrets, key) != key || redact(secrets, value) != value)) {
      refuse_input("the metadata holds the value of a secret, and would be stored");
    }
  }
}

}  // namespace

Sandboxes::Sandboxes(Parts& parts) : parts_(parts), book_(parts) {
  for (const std::shared_ptr<const SandboxRecord>& record : book_.records()) {
    alarms_.set(record->sandbox_id, now());
  }
  alarms_.start([this](const std::string& sandbox_id) { ring(sandbox_id); });
}

void Sandboxes::require_right_to_change(const Identity& caller) {
  if (caller.role == Role::approver) {
    throw Error(ErrorKind::forbidden, "an approver cannot change or enter sandboxes");
  }
}

void Sandboxes::note_holder(SandboxRecord& record, const Identity& caller) {
  std::erase(record.token_ids, token_id_of(caller));
  if (record.token_ids.size() == most_holders) {
    record.token_ids.erase(record.token_ids.begin());
  }
  record.token_ids.push_back(token_id_of(caller));
}

// An approval binds the id, so whoever asks again must get the same. No id serves twice, or the
// tokens and URLs of a sandbox that is gone would open another.
SandboxBook::Hold Sandboxes::take_id(const Identity& caller, SandboxRecord& record) {
  for (const std::string& awaited : awaited_ids(parts_, caller, record)) {
    SandboxBook::Hold hold = book_.hold(awaited);
    if (!was_used(parts_, caller, awaited)) {
      record.sandbox_id = awaited;
      return hold;
    }
  }
  record.sandbox_id = id_from(parts_, caller, to_hex(random_bytes(seed_digits / 2)));
  return book_.hold(record.sandbox_id);
}

std::optional<Sandbox> Sandboxes::find_first(const Identity& caller, const SandboxRecord& wanted) {
  if (wanted.key_mark.empty()) {
    return std::nullopt;
  }
  for (const std::shared_ptr<const SandboxRecord>& known : book_.all_records()) {
    if (known->key_mark != wanted.key_mark) {
      continue;
    }
    const SandboxBook::Hold hold = book_.hold(known->sandbox_id);
    if (const std::optional<Sandbox> first = book_.find(known->sandbox_id)) {
      if (known->request_hash != wanted.request_hash) {
        throw Error(ErrorKind::conflict, "the idempotency key was used for another request");
      }
      SandboxRecord record = *first->record;
      note_holder(record, caller);
      return save(std::move(record));
    }
  }
  return std::nullopt;
}

Sandbox Sandboxes::enrol(const Identity& caller, SandboxRecord record,
                         const EnvironmentRecord& made) {
  record.environment_id = made.environment_id;
  record.started_at = now();
  record.ends_at = record.started_at + record.timeout;
  note_holder(record, caller);
  // Its first operation syncs this too.
  Sandbox sandbox = save(std::move(record), Durability::deferred);
  try {
    // Its start may have taken long.
    lengthen_life(caller, sandbox,
                  sandbox.record->ends_at + sandbox.record->lifecycle.life_after_timeout());
  } catch (const Error& error) {
    log_line("the sandbox " + sandbox.id() + " may end before its timeout: " + error.what());
  }
  return sandbox;
}

Sandbox Sandboxes::create(const Identity& caller, SandboxRequest request) {
  require_right_to_change(caller);
  parts_.services.refresh_policy();
  validate_metadata(request.metadata, parts_.services.secrets.patterns(caller.tenant));
  SandboxRecord record{.tenant = caller.tenant,
                       .key_mark = mark_of_key(parts_, caller, request.idempotency_key),
                       .request_hash = request.request_hash,
                       .template_id = request.template_id,
                       .metadata = std::move(request.metadata),
                       .timeout = request.timeout,
                       .lifecycle = request.lifecycle,
                       .ingress = std::move(request.ingress)};
  if (record.lifecycle.retention == Duration()) {
    record.lifecycle.retention = parts_.services.settings()->hard_ttl;
  }
  // One replica sees all requests that have the same key.
  if (!request.volumes.empty()) {
    require_volumes_here(parts_.services, caller.tenant);
  } else if (!record.key_mark.empty()) {
    require_here(parts_.services.placements.claim({PlacedKind::e2b_request, caller.tenant,
                                                   record.key_mark, std::chrono::hours(1)}),
                 "the first request with this key");
  }
  const std::optional<SandboxBook::Hold> key_hold = book_.hold_key(record.key_mark);
  if (std::optional<Sandbox> first = find_first(caller, record)) {
    return std::move(*first);
  }
  const SandboxBook::Hold hold = take_id(caller, record);
  EnvironmentRequest wanted = start_from(parts_, caller, request.template_id, request.budget);
  EnvironmentSpec& spec = wanted.spec;
  request.env.merge(spec.env);
  spec.env = std::move(request.env);
  spec.env["E2B_SANDBOX"] = "true";
  spec.budget.cpu = request.budget.cpu ? request.budget.cpu : spec.budget.cpu;
  spec.budget.memory_mb =
      request.budget.memory_mb ? request.budget.memory_mb : spec.budget.memory_mb;
  for (const VolumeSpec& volume : request.volumes) {
    if (!find_volume(parts_, caller, volume.name)) {
      refuse_input("there is no volume " + in_backticks(volume.name) + "; create it first");
    }
  }
  spec.volumes = std::move(request.volumes);
  set_terms(parts_, wanted.terms, record);
  wanted.terms.labels[std::string(previews_label)] =
      name_of(record.ingress.access_under(parts_.previews()));
  wanted.accept_changes = true;
  record.egress = grant_egress(parts_, caller, request.egress, request.audiences, wanted);
  spec.validate();
  const EnvironmentRecord made = parts_.harness.environments().create(caller, std::move(wanted));
  note_start_from(parts_, caller, made.spec);
  return enrol(caller, std::move(record), made);
}

Sandbox Sandboxes::fork(const Identity& caller, const std::string& sandbox_id, Duration timeout,
                        const std::string& idempotency_key) {
  SandboxRecord record = *show(caller, sandbox_id).record;
  require_right_to_change(caller);
  record.key_mark = mark_of_key(parts_, caller, idempotency_key);
  record.request_hash = "fork of " + sandbox_id + " for " + std::to_string(timeout.count());
  record.kept_since.reset();
  record.timeout = timeout;
  record.token_ids.clear();
  const std::optional<SandboxBook::Hold> key_hold = book_.hold_key(record.key_mark);
  if (std::optional<Sandbox> first = find_first(caller, record)) {
    return std::move(*first);
  }
  const SandboxBook::Hold hold = take_id(caller, record);
  ForkRequest request{.accept_changes = true};
  set_terms(parts_, request.terms, record);
  const EnvironmentRecord made =
      parts_.harness.environments().fork(caller, record.environment_id, request);
  return enrol(caller, std::move(record), made);
}

NamedSnapshot Sandboxes::snapshot(const Identity& caller, const std::string& sandbox_id,
                                  const std::string& name, const std::string& idempotency_key) {
  const Sandbox sandbox = show(caller, sandbox_id);
  const std::string key_mark = mark_of_key(parts_, caller, idempotency_key);
  const std::optional<SandboxBook::Hold> key_hold = book_.hold_key(key_mark);
  return take_snapshot(parts_, caller, sandbox, name, key_mark);
}

Sandbox Sandboxes::show(const Identity& caller, const std::string& sandbox_id) const {
  std::optional<Sandbox> sandbox = book_.find(sandbox_id, &caller);
  if (!sandbox || !may_see(caller, *sandbox->environment)) {
    throw Error(ErrorKind::not_found, "the sandbox " + in_backticks(sandbox_id) + " was not found");
  }
  return std::move(*sandbox);
}

std::vector<Sandbox> Sandboxes::list(const Identity& caller) const {
  std::vector<Sandbox> sandboxes = book_.of_tenant(caller.tenant);
  std::erase_if(sandboxes, [&](const Sandbox& one) { return !may_see(caller, *one.environment); });
  return sandboxes;
}

Sandbox Sandboxes::enter(const Identity& caller, const std::string& sandbox_id) {
  const auto find = [&] {
    try {
      return show(caller, sandbox_id);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) {
        throw;
      }
      throw Away(error.what());
    }
  };
  // Its alarm would pause it under the work that is to resume it.
  const auto is_about_to_pause = [](const Sandbox& sandbox) {
    const SandboxRecord& record = *sandbox.record;
    return !sandbox.is_paused() && record.lifecycle.pauses && record.lifecycle.resumes &&
           record.ends_at <= now();
  };
  Sandbox sandbox = find();
  if (!sandbox.is_paused() && !is_about_to_pause(sandbox)) {
    return sandbox;
  }
  const SandboxBook::Hold hold = book_.hold(sandbox_id);
  sandbox = find();
  if (is_about_to_pause(sandbox)) {
    time_out(sandbox);
    sandbox = find();
  }
  if (!sandbox.is_paused()) {
    return sandbox;
  }
  if (!sandbox.record->lifecycle.resumes) {
    throw Away::paused(sandbox_id);
  }
  return resume(caller, sandbox, std::max(sandbox.record->timeout, usual_timeout));
}

void Sandboxes::set_egress(const Identity& caller, const std::string& sandbox_id,
                           const EgressWish& wish) {
  const SandboxBook::Hold hold = book_.hold(sandbox_id);
  const Sandbox sandbox = show(caller, sandbox_id);
  require_right_to_change(caller);
  SandboxRecord record = *sandbox.record;
  record.egress =
      replace_egress(parts_, caller, wish, record.egress.audiences, *sandbox.environment);
  save(std::move(record));
}

void Sandboxes::kill(const Identity& caller, const std::string& sandbox_id) {
  const SandboxBook::Hold hold = book_.hold(sandbox_id);
  parts_.harness.environments().destroy(caller, show(caller, sandbox_id).record->environment_id);
  forget(sandbox_id);
}

std::vector<ResourceSample> Sandboxes::measure(const Identity& caller,
                                               const std::string& sandbox_id) {
  const Sandbox sandbox = show(caller, sandbox_id);
  std::optional<ResourceSample> sample;
  if (!sandbox.is_paused()) {
    sample = take_sample(
        parts_.harness.environments().visit(caller, sandbox.record->environment_id, Need::files));
  }
  const std::scoped_lock lock(samples_mutex_);
  if (!book_.find(sandbox_id)) {
    return {};
  }
  std::vector<ResourceSample>& samples = samples_[sandbox_id];
  if (sample) {
    if (samples.size() == most_samples) {
      samples.erase(samples.begin());
    }
    samples.push_back(*sample);
  }
  return samples;
}

Sandbox Sandboxes::save(SandboxRecord record, Durability durability) {
  const std::string sandbox_id = record.sandbox_id;
  const Time ends_at = record.ends_at;
  book_.put(std::move(record), durability);
  alarms_.set(sandbox_id, ends_at);
  std::optional<Sandbox> sandbox = book_.find(sandbox_id);
  if (!sandbox) {
    throw Error(ErrorKind::not_found, "the sandbox " + sandbox_id + " has ended meanwhile");
  }
  return std::move(*sandbox);
}

void Sandboxes::forget(const std::string& sandbox_id) {
  book_.forget(sandbox_id);
  alarms_.cancel(sandbox_id);
  const std::scoped_lock lock(samples_mutex_);
  samples_.erase(sandbox_id);
}

}  // namespace provost::e2b
