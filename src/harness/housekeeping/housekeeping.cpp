#include "harness/housekeeping/housekeeping.h"

#include <algorithm>
#include <condition_variable>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "contract/file_store.h"
#include "harness/harness.h"
#include "harness/housekeeping/collection_pass.h"
#include "harness/living/environments.h"
#include "harness/services.h"

namespace provost {
namespace {

// A daemon may not live for a whole interval, so its first collection comes sooner.
constexpr Duration first_pause = std::chrono::minutes(5);
// So that a changed interval takes effect.
constexpr Duration longest_sleep = std::chrono::seconds(5);
constexpr Duration shortest_sleep = std::chrono::milliseconds(100);

std::string tenant_for(const Identity& caller, const std::optional<std::string>& tenant) {
  if (tenant && *tenant != caller.tenant && caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner may name another tenant");
  }
  return tenant.value_or(caller.tenant);
}

}  // namespace

Housekeeping::Housekeeping(Services& services, Harness& harness,
                           std::function<Duration()> upload_retention)
    : services_(services),
      harness_(harness),
      upload_retention_(std::move(upload_retention)),
      collector_([this](const std::stop_token& stop) { collect_regularly(stop); }) {}

HousekeepingReport Housekeeping::collect(const Identity& caller, bool dry_run,
                                         std::optional<Duration> audit_age) {
  if (caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner, on the Unix socket, may collect garbage");
  }
  return collect_now(dry_run, audit_age, {});
}

HousekeepingReport Housekeeping::collect_now(bool dry_run, std::optional<Duration> audit_age,
                                             const std::stop_token& stop) {
  const std::scoped_lock lock(collecting_);
  // While the config cannot be read, nobody knows what is to be kept.
  services_.refresh_policy();
  const auto remove_snapshot = [&](const std::string& tenant, const std::string& snapshot_id) {
    harness_.environments().remove_snapshot({tenant, "owner", Role::owner}, snapshot_id);
  };
  return run_collection(services_, {.retention = services_.settings()->retention,
                                    .upload_retention = upload_retention_(),
                                    .dry_run = dry_run,
                                    .audit_age = audit_age,
                                    .remove_snapshot = remove_snapshot,
                                    .stop = stop});
}

void Housekeeping::collect_regularly(const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  Clock::time_point last = Clock::now();
  for (bool is_first = true; !stop.stop_requested();) {
    const Duration interval = std::max(services_.settings()->retention.interval, shortest_sleep);
    const Duration left = (is_first ? std::min(interval, first_pause) : interval) -
                          std::chrono::duration_cast<Duration>(Clock::now() - last);
    if (left > Duration::zero()) {
      stopped.wait_for(lock, stop, std::min(left, longest_sleep), [] { return false; });
      continue;
    }
    try {
      for (const std::string& problem : collect_now(false, std::nullopt, stop).problems) {
        log_line("housekeeping: " + problem);
      }
    } catch (const std::exception& error) {
      log_line(std::string("housekeeping: ") + error.what());
    }
    is_first = false;
    last = Clock::now();
  }
}

std::vector<Volume> Housekeeping::volumes(const Identity& caller,
                                          const std::optional<std::string>& tenant) {
  require_here(services_.placements.holder_of({PlacedKind::volumes, tenant_for(caller, tenant)}),
               "each volume and home of the tenant");
  std::vector<Volume> found = services_.provider.files().volumes(tenant_for(caller, tenant));
  if (caller.role < Role::admin) {
    std::erase_if(found, [&](const Volume& volume) {
      return volume.kind == VolumeKind::home && volume.subject != caller.subject();
    });
    for (Volume& volume : found) {
      std::erase_if(volume.environment_ids, [&](const std::string& id) {
        return services_.database.read().find_text(
                   "SELECT subject FROM environments WHERE tenant = $1 AND environment_id = $2",
                   {caller.tenant, id}) != caller.subject();
      });
    }
  }
  return found;
}

Volume Housekeeping::remove_volume(const Identity& caller, const std::optional<std::string>& tenant,
                                   VolumeKind kind, const std::string& name) {
  const std::vector<Volume> visible = volumes(caller, tenant);
  const auto found = std::ranges::find_if(
      visible, [&](const Volume& volume) { return volume.kind == kind && volume.name == name; });
  if (found == visible.end()) {
    const bool is_home =
        kind == VolumeKind::volume && std::ranges::count(visible, name, &Volume::name) > 0;
    throw Error(ErrorKind::not_found,
                "there is no " + std::string(name_of(kind)) + " " + in_backticks(name, 140) +
                    (is_home ? "; --home removes the home of that name" : ""));
  }
  if (kind == VolumeKind::volume && caller.role < Role::admin) {
    throw Error(ErrorKind::forbidden,
                "a volume is shared by its tenant, so only the owner and admins may remove it");
  }
  const std::string named = tenant_for(caller, tenant);
  services_.provider.files().remove_volume(named, kind, name);
  Transaction transaction = services_.database.begin();
  services_.audit.append(
      transaction, named, "volume.removed",
      {{"name", name}, {"kind", std::string(name_of(kind))}, {"subject", caller.subject()}});
  transaction.commit();
  return *found;
}

}  // namespace provost
