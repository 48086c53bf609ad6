#include "harness/e2b/sandbox_book.h"

#include "harness/e2b/parts.h"
#include "harness/harness.h"
#include "harness/living/environments.h"
#include "harness/records.h"
#include "harness/replicas/whereabouts.h"

namespace provost::e2b {

SandboxBook::SandboxBook(Parts& parts) : parts_(parts) {
  for (const SandboxRecord& record : parts.objects.of_all_tenants<SandboxRecord>()) {
    if (!parts.services.replicas.holder_of_environment(record.tenant, record.environment_id)) {
      records_[record.sandbox_id] = std::make_shared<const SandboxRecord>(record);
    }
  }
}

std::optional<EnvironmentRecord> SandboxBook::distant_environment_of(
    const SandboxRecord& record) const {
  const Services& services = parts_.services;
  std::optional<EnvironmentRecord> environment =
      services.replicas.holder_of_environment(record.tenant, record.environment_id)
          ? services.environments.find(record.tenant, record.environment_id)
          : std::nullopt;
  return environment && !environment->end_reason ? environment : std::nullopt;
}

SandboxBook::Hold SandboxBook::hold(const std::string& sandbox_id) {
  std::unique_lock lock(mutex_);
  std::erase_if(holds_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<std::mutex> shared = holds_[sandbox_id].lock();
  if (!shared) {
    holds_[sandbox_id] = shared = std::make_shared<std::mutex>();
  }
  lock.unlock();
  return Hold(std::move(shared));
}

std::shared_ptr<const SandboxRecord> SandboxBook::record_of(const std::string& sandbox_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(sandbox_id);
  return found == records_.end() ? nullptr : found->second;
}

std::optional<Sandbox> SandboxBook::find(const std::string& sandbox_id,
                                         const Identity* viewer) const {
  Sandbox sandbox{record_of(sandbox_id)};
  if (sandbox.record) {
    sandbox.environment = parts_.harness.environments().peek(sandbox.record->environment_id);
  } else if (parts_.services.replicas.is_shared()) {
    const auto stored = parts_.objects.find_in_any_tenant<SandboxRecord>(sandbox_id);
    const auto environment = stored ? distant_environment_of(*stored) : std::nullopt;
    if (environment && (viewer == nullptr || may_see(*viewer, *environment))) {
      require_environment_here(parts_.services, *environment);
    }
  }
  if (!sandbox.environment || sandbox.environment->end_reason) {
    return std::nullopt;
  }
  return sandbox;
}

std::vector<std::shared_ptr<const SandboxRecord>> SandboxBook::records() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const SandboxRecord>> all;
  for (const auto& [id, record] : records_) {
    all.push_back(record);
  }
  return all;
}

std::vector<std::shared_ptr<const SandboxRecord>> SandboxBook::all_records() const {
  if (!parts_.services.replicas.is_shared()) {
    return records();
  }
  std::vector<std::shared_ptr<const SandboxRecord>> all;
  for (SandboxRecord& record : parts_.objects.of_all_tenants<SandboxRecord>()) {
    all.push_back(std::make_shared<const SandboxRecord>(std::move(record)));
  }
  return all;
}

std::vector<Sandbox> SandboxBook::of_tenant(const std::string& tenant) const {
  std::vector<Sandbox> sandboxes;
  for (const std::shared_ptr<const SandboxRecord>& record : all_records()) {
    if (record->tenant != tenant) {
      continue;
    }
    if (record_of(record->sandbox_id)) {
      if (std::optional<Sandbox> own = find(record->sandbox_id)) {
        sandboxes.push_back(std::move(*own));
      }
    } else if (std::optional<EnvironmentRecord> distant = distant_environment_of(*record)) {
      sandboxes.push_back({record, std::make_shared<const EnvironmentRecord>(std::move(*distant))});
    }
  }
  return sandboxes;
}

std::string SandboxBook::opened_by(const std::string& pass) const {
  for (const std::shared_ptr<const SandboxRecord>& record : all_records()) {
    for (const std::string& token_id : record->token_ids) {
      if (pass.starts_with(token_id) &&
          is_same_secret(pass, parts_.passes.issue(token_id, pass_object(record->sandbox_id)))) {
        return record->sandbox_id;
      }
    }
  }
  return "";
}

void SandboxBook::put(SandboxRecord record, Durability durability) {
  parts_.objects.put(record.tenant, record.sandbox_id, record, durability);
  const auto shared = std::make_shared<const SandboxRecord>(std::move(record));
  const std::scoped_lock lock(mutex_);
  records_[shared->sandbox_id] = shared;
}

void SandboxBook::forget(const std::string& sandbox_id) {
  if (const std::shared_ptr<const SandboxRecord> record = record_of(sandbox_id)) {
    parts_.objects.erase<SandboxRecord>(record->tenant, sandbox_id, Durability::deferred);
    const std::scoped_lock lock(mutex_);
    records_.erase(sandbox_id);
  }
}

}  // namespace provost::e2b
