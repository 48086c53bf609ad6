#include "harness/housekeeping/collection_pass.h"

#include <algorithm>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "base/error.h"
#include "contract/file_store.h"
#include "control/approvals/approval_store.h"
#include "control/audit/erasure.h"
#include "control/environments/upload_registry.h"
#include "control/ledger/expiry.h"
#include "control/replicas/stored_shelf.h"
#include "harness/housekeeping/uploads.h"
#include "harness/manifest_sources.h"
#include "harness/services.h"
#include "harness/templates/templates.h"

namespace provost {
namespace {

constexpr std::int64_t page_size = 500;
constexpr std::size_t largest_batch = 100;  // of operations and their artifacts
// A blob or a spool file that no record ever named may be about to get one.
constexpr std::chrono::hours longest_wait_for_a_record(1);
// A file's time is that of the clock's last tick.
constexpr Duration longest_tick(20);

using Key = std::pair<std::string, std::string>;  // a tenant and an id
using Columns = std::vector<std::string>;

class CollectionPass {
 public:
  CollectionPass(Services& services, const CollectionOrder& order)
      : services_(services), database_(services.database), order_(order) {}

  HousekeepingReport run() && {
    report_.dry_run = order_.dry_run;
    horizon_ = oldest_work_in_flight() - longest_tick;
    // Each of these finds out what the later ones must keep, so a failure ends the collection.
    find_standing_environments();
    expire_operations();
    remove_environments();
    remove_snapshots();
    remove_uploads();
    keep_what_awaits_approval();
    remove_what_replicas_shared();
    // After a loss of power, no record may come back whose files are gone.
    database_.sync();
    attempt("blobs", &CollectionPass::remove_blobs);
    attempt("spool files", &CollectionPass::remove_spool_files);
    attempt("bases", &CollectionPass::remove_stored_files);
    attempt("images", &CollectionPass::remove_images);
    attempt("audit payloads", &CollectionPass::erase_audit_payloads);
    return std::move(report_);
  }

 private:
  void attempt(const std::string& what, void (CollectionPass::*step)()) {
    check_stop();
    try {
      (this->*step)();
    } catch (const std::exception& error) {
      report_.problems.push_back("cannot collect " + what + ": " + error.what());
    }
  }

  void check_stop() const {
    if (order_.stop.stop_requested()) {
      throw Error(ErrorKind::unavailable, "the daemon is stopping");
    }
  }

  // Before this, a time is too old. Nothing is older than "".
  std::string cutoff(const std::optional<Duration>& retention) const {
    const bool can_be_over =
        retention && *retention < std::chrono::floor<Duration>(needed_.since.time_since_epoch());
    return can_be_over ? format_time(needed_.since - *retention) : "";
  }

  // The query's first two columns are its order, and it takes the last of them, and a limit.
  void for_each_page(std::string_view sql, int columns,
                     const std::function<void(const std::vector<Columns>&)>& visit) {
    for (Key after;;) {
      check_stop();
      std::vector<Columns> page;
      database_.read().for_each(sql, {after.first, after.second, page_size}, [&](const Row& row) {
        Columns& values = page.emplace_back();
        for (int column = 0; column < columns; ++column) {
          values.emplace_back(row.text(column));
        }
      });
      if (page.empty()) {
        return;
      }
      after = {page.back()[0], page.back()[1]};
      visit(page);
    }
  }

  void write(const std::function<void(Transaction&)>& change) {
    if (order_.dry_run) {
      return;
    }
    check_stop();
    {
      Transaction transaction = database_.begin(Durability::deferred);
      services_.lease.check(transaction);
      change(transaction);
      transaction.commit();
    }
    // The writers' lock is not fair.
    std::this_thread::sleep_for(Duration(1));
  }

  Time oldest_work_in_flight() {
    const std::optional<std::string> oldest = database_.read().find_text(
        "SELECT MIN(created_at) FROM operations WHERE epoch >= 0 "
        "AND state IN ('authorized', 'running', 'cancelling')");
    return std::min(parse_time(oldest.value_or("")).value_or(needed_.since), needed_.since);
  }

  void find_standing_environments() {
    database_.read().for_each(
        "SELECT environment_id, state FROM environments WHERE state <> 'destroyed'", {},
        [&](const Row& row) {
          standing_.emplace(row.text(0));
          if (row.text(1) == name_of(EnvironmentState::quarantined)) {
            quarantined_.emplace(row.text(0));
          }
        });
  }

  void expire_operations() {
    const std::string before = cutoff(order_.retention.operations);
    if (before.empty()) {
      return;
    }
    for_each_page(
        "SELECT tenant, operation_id, created_at, record ->> 'expired_at' FROM operations "
        "WHERE (tenant, operation_id) > ($1, $2) ORDER BY tenant, operation_id LIMIT $3",
        4, [&](const std::vector<Columns>& page) {
          for (const Columns& row : page) {
            if (row[2] < before && row[3].empty()) {
              consider(services_.ledger.find(row[0], row[1]).value(), before);
            }
          }
        });
    expire_batch();
    write([&](Transaction& transaction) { forget_packages(transaction, *parse_time(before)); });
  }

  void consider(Operation operation, const std::string& before) {
    const Time finished_at = operation.finished_at.value_or(operation.created_at);
    const std::string environment_id = operation.environment_id.value_or("");
    if (!may_expire(operation.state) || format_time(finished_at) >= before ||
        quarantined_.contains(environment_id)) {
      environments_of_kept_.insert(environment_id);
      return;
    }
    ++report_.operations;
    if (order_.dry_run) {
      would_expire_.insert({operation.caller.tenant, operation.operation_id});
    }
    for (const Artifact& artifact : operation.artifacts) {
      Time& latest = freed_blobs_[artifact.sealed_hash.value_or(artifact.content_hash)];
      latest = std::max(latest, finished_at);
    }
    batch_size_ += 1 + operation.artifacts.size();
    batch_.push_back(std::move(operation));
    if (batch_size_ >= largest_batch) {
      expire_batch();
    }
  }

  void expire_batch() {
    const std::vector<Operation> batch = std::exchange(batch_, {});
    batch_size_ = 0;
    write([&](Transaction& transaction) {
      std::map<std::string, std::size_t> counts;
      for (const Operation& operation : batch) {
        if (expire_operation(transaction, operation, needed_.since)) {
          ++counts[operation.caller.tenant];
        }
      }
      for (const auto& [tenant, count] : counts) {
        services_.audit.append(transaction, tenant, "retention.expired",
                               {{"operations", std::to_string(count)}});
      }
    });
  }

  // The record of an environment outlasts its operations, and says what their replay needs.
  void remove_environments() {
    const std::string before = cutoff(order_.retention.operations);
    for_each_page(
        "SELECT tenant, environment_id, state, record ->> 'destroyed_at', "
        "record -> 'origin' ->> 'base_digest', record -> 'origin' -> 'image' ->> 'digest', "
        "record -> 'origin' ->> 'snapshot_id', record -> 'spec' ->> 'workspace' FROM environments "
        "WHERE (tenant, environment_id) > ($1, $2) ORDER BY tenant, environment_id LIMIT $3",
        8, [&](const std::vector<Columns>& page) {
          std::vector<Key> old;
          for (const Columns& row : page) {
            const bool is_gone = row[2] == name_of(EnvironmentState::destroyed) ||
                                 row[2] == name_of(EnvironmentState::failed);
            if (is_gone && !row[3].empty() && row[3] < before &&
                !environments_of_kept_.contains(row[1])) {
              old.emplace_back(row[0], row[1]);
            } else {
              // Each edit makes a whole new upload, so those have a retention of their own.
              if (!is_gone || !row[7].starts_with(upload_workspace_prefix)) {
                needed_.base_digests.insert(row[4]);
              }
              needed_images_.insert(row[5]);
              snapshots_in_use_.insert(row[6]);
            }
          }
          report_.environments += old.size();
          if (!old.empty()) {
            write([&](Transaction& transaction) { delete_environments(transaction, old); });
          }
        });
  }

  static void delete_environments(Transaction& transaction, const std::vector<Key>& keys) {
    for (const auto& [tenant, id] : keys) {
      transaction.execute("DELETE FROM environments WHERE tenant = $1 AND environment_id = $2",
                          {tenant, id});
    }
  }

  void remove_snapshots() {
    const std::string before = cutoff(order_.retention.snapshots);
    for_each_page(
        "SELECT tenant, snapshot_id, created_at, record -> 'origin' ->> 'base_digest', "
        "record -> 'origin' -> 'image' ->> 'digest' FROM snapshots "
        "WHERE (tenant, snapshot_id) > ($1, $2) ORDER BY tenant, snapshot_id LIMIT $3",
        5, [&](const std::vector<Columns>& page) {
          for (const Columns& row : page) {
            if (row[2] < before && !snapshots_in_use_.contains(row[1])) {
              remove_snapshot(row[0], row[1]);
              continue;
            }
            needed_.snapshot_ids.insert(row[1]);
            needed_.base_digests.insert(row[3]);
            needed_images_.insert(row[4]);
          }
        });
  }

  void remove_snapshot(const std::string& tenant, const std::string& snapshot_id) {
    check_stop();
    needed_.expired_snapshot_ids.insert(snapshot_id);
    ++report_.snapshots;
    if (order_.dry_run) {
      return;
    }
    try {
      order_.remove_snapshot(tenant, snapshot_id);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) {
        throw;
      }
    }
  }

  // An approval that an operation has used goes with that operation.
  void keep_what_awaits_approval() {
    const std::string before = cutoff(order_.retention.operations);
    write([&](Transaction& transaction) { delete_unused_approvals(transaction, before); });
    Snapshot snapshot = database_.read();
    for (const Approval& approval : open_approvals(snapshot)) {
      needed_.base_digests.insert(approval.origin.base_digest);
      needed_images_.insert(approval.origin.image ? approval.origin.image->digest : "");
    }
  }

  void remove_uploads() {
    const std::string before = cutoff(order_.upload_retention);
    write([&](Transaction& transaction) { drop_uploads_unused_since(transaction, before); });
    Snapshot snapshot = database_.read();
    needed_.base_digests.merge(bases_of_uploads_used_since(snapshot, before));
  }

  // An environment that has started from a snapshot needs it on any replica that takes it over.
  void remove_what_replicas_shared() {
    std::set<std::string> snapshots = snapshots_in_use_;
    snapshots.insert(needed_.snapshot_ids.begin(), needed_.snapshot_ids.end());
    write([&](Transaction& transaction) {
      clear_shelf(transaction,
                  format_time(std::min(horizon_, needed_.since - longest_wait_for_a_record)),
                  needed_.base_digests, snapshots);
      Placements::drop_ended(transaction);
    });
  }

  // Listing comes before marking, so a blob that gets its record in between is either marked, or
  // was committed by work that was in flight.
  void remove_blobs() {
    std::map<std::string, BlobFile> unused;
    for (BlobFile& blob : services_.blobs.list()) {
      const auto freed = freed_blobs_.find(blob.name);
      const bool is_settled = blob.touched_at + longest_wait_for_a_record < needed_.since ||
                              (freed != freed_blobs_.end() && blob.touched_at <= freed->second);
      if (is_settled && blob.touched_at < horizon_) {
        const std::string name = blob.name;
        unused.emplace(name, std::move(blob));
      }
    }
    if (unused.empty()) {
      return;
    }
    for_each_page(
        "SELECT tenant, artifact_id, operation_id, record ->> 'content_hash', "
        "record ->> 'sealed_hash' FROM artifacts "
        "WHERE (tenant, artifact_id) > ($1, $2) ORDER BY tenant, artifact_id LIMIT $3",
        5, [&](const std::vector<Columns>& page) {
          for (const Columns& row : page) {
            if (!would_expire_.contains({row[0], row[2]})) {
              unused.erase(row[3]);
              unused.erase(row[4]);
            }
          }
        });
    for (const std::string& hash : blobs_on_shelf(database_)) {
      unused.erase(hash);
    }
    for (const auto& [name, blob] : unused) {
      check_stop();
      if (order_.dry_run || services_.blobs.remove(blob)) {
        ++report_.blobs;
        report_.bytes += blob.size;
      }
    }
  }

  void remove_spool_files() {
    for (const BlobFile& file : services_.blobs.list_spool()) {
      if (standing_.contains(file.name.substr(0, file.name.find('.'))) ||
          file.touched_at >= std::min(horizon_, needed_.since - longest_wait_for_a_record)) {
        continue;
      }
      if (!order_.dry_run) {
        services_.blobs.discard(file.name);
      }
      ++report_.leftovers;
      report_.bytes += file.size;
    }
  }

  void remove_stored_files() {
    const RemovedFiles removed = services_.provider.files().collect(needed_, order_.dry_run);
    write([&](Transaction& transaction) { forget_uploads_without_files(services_, transaction); });
    report_.bases = removed.bases;
    report_.leftovers += removed.leftovers;
    report_.bytes += removed.bytes;
  }

  void remove_images() {
    if (services_.templates == nullptr) {
      return;
    }
    const RemovedImages removed = services_.templates->collect(
        parse_time(cutoff(order_.retention.unused_images)), needed_images_, order_.dry_run);
    report_.images = removed.images;
    report_.image_layers = removed.layers;
    report_.bytes += removed.bytes;
  }

  void erase_audit_payloads() {
    const std::optional<Time> before = parse_time(cutoff(order_.audit_age));
    if (!before) {
      return;
    }
    for (const AuditHead& head : services_.audit.signed_heads()) {
      for (std::int64_t after = 0;;) {
        const std::vector<std::int64_t> old =
            erasable_payloads(database_, head.tenant, after, *before, page_size);
        if (old.empty()) {
          break;
        }
        write([&](Transaction& transaction) {
          erase_payloads(transaction, services_.audit, head.tenant, old.front(), old.back());
        });
        report_.audit_payloads += old.size();
        after = old.back();
      }
    }
  }

  Services& services_;
  Database& database_;
  const CollectionOrder& order_;
  HousekeepingReport report_;
  NeededFiles needed_{.since = now()};
  Time horizon_;  // what was written from then on may belong to work in flight

  std::set<std::string> standing_;  // environments that are not destroyed
  std::set<std::string> quarantined_;
  std::set<std::string> environments_of_kept_;  // of operations that are old, yet stay
  std::set<std::string> snapshots_in_use_;
  std::set<std::string> needed_images_;
  std::vector<Operation> batch_;
  std::size_t batch_size_ = 0;
  std::set<Key> would_expire_;
  std::map<std::string, Time> freed_blobs_;  // when the last expired operation with each ended
};

}  // namespace

HousekeepingReport run_collection(Services& services, const CollectionOrder& order) {
  // So that what has ended by now lies before the horizon, which counts from the pass's start.
  std::this_thread::sleep_for(longest_tick);
  return CollectionPass(services, order).run();
}

}  // namespace provost
