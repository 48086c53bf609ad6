#include "harness/e2b/sandbox_book.h"

#include "harness/e2b/parts.h"
#include "harness/harness.h"
#include "harness/living/environments.h"

namespace provost::e2b {

SandboxBook::SandboxBook(Parts& parts) : parts_(parts) {
  for (const SandboxRecord& record : parts.objects.of_all_tenants<SandboxRecord>()) {
    records_[record.sandbox_id] = std::make_shared<const SandboxRecord>(record);
  }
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

std::optional<Sandbox> SandboxBook::find(const std::string& sandbox_id) const {
  Sandbox sandbox{record_of(sandbox_id)};
  if (sandbox.record) {
    sandbox.environment = parts_.harness.environments().peek(sandbox.record->environment_id);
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

std::string SandboxBook::opened_by(const std::string& pass) const {
  for (const std::shared_ptr<const SandboxRecord>& record : records()) {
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
