// The sandboxes that are not known to be gone: in the store, and those of this replica in memory
// too. Safe to use from many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "harness/e2b/sandbox_record.h"
#include "store/connection.h"

namespace provost::e2b {

struct Parts;

class SandboxBook {
 public:
  explicit SandboxBook(Parts& parts);

  // Whoever changes a sandbox, or makes one of that id, holds this meanwhile.
  class Hold {
   public:
    explicit Hold(std::shared_ptr<std::mutex> mutex) : mutex_(std::move(mutex)), lock_(*mutex_) {}

   private:
    std::shared_ptr<std::mutex> mutex_;
    std::unique_lock<std::mutex> lock_;
  };
  Hold hold(const std::string& sandbox_id);
  // For a request with an idempotency key, and before any other Hold. Nothing for an empty mark.
  std::optional<Hold> hold_key(const std::string& key_mark) {
    return key_mark.empty() ? std::nullopt : std::optional(hold("key " + key_mark));
  }

  // In any tenant. Nothing once its environment's clean-up has begun. Throws Elsewhere, unless
  // there is a `viewer` who may not see it.
  std::optional<Sandbox> find(const std::string& sandbox_id,
                              const Identity* viewer = nullptr) const;
  // In no order, and perhaps gone.
  std::vector<std::shared_ptr<const SandboxRecord>> records() const;
  // The same with those of other replicas.
  std::vector<std::shared_ptr<const SandboxRecord>> all_records() const;
  // In no order, and those of other replicas as they are stored.
  std::vector<Sandbox> of_tenant(const std::string& tenant) const;
  // The id of the sandbox that the pass was given out for. Empty if there is none.
  std::string opened_by(const std::string& pass) const;

  void put(SandboxRecord record, Durability durability = Durability::synced);
  void forget(const std::string& sandbox_id);

 private:
  std::shared_ptr<const SandboxRecord> record_of(const std::string& sandbox_id) const;

  // If another replica has it, and its clean-up has not begun.
  std::optional<EnvironmentRecord> distant_environment_of(const SandboxRecord& record) const;

  Parts& parts_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const SandboxRecord>> records_;
  std::map<std::string, std::weak_ptr<std::mutex>> holds_;
};

}  // namespace provost::e2b
