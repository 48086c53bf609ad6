#include "harness/held_environment.h"

#include "base/log.h"
#include "control/environments/description.h"
#include "execution/gateway/gateway.h"
#include "harness/living/device_slots.h"
#include "harness/redaction.h"

namespace provost {

// Variables and rules reach a command by another way, so the record can do without their text.
HeldEnvironment::HeldEnvironment(Services& services, EnvironmentRecord record)
    : services_(services), record_(std::move(record)) {
  redact_spec(record_.spec, services_.secrets.patterns(record_.tenant));
}

HeldEnvironment::~HeldEnvironment() {
  try {
    release();
  } catch (const std::exception& error) {
    log_line("cannot record the end of " + record_.environment_id + ": " + error.what());
  }
}

Environment& HeldEnvironment::provision(const std::vector<const Grants*>& grants) {
  if (environment_) {
    return *environment_;
  }
  if (is_put_aside_) {
    throw Error(ErrorKind::conflict,
                "the environment " + record_.environment_id + " is quarantined");
  }
  try {
    EnvironmentSpec& spec = record_.spec;
    if (!spec.devices.empty() && spec.is_local() && spec.origin.device_paths.empty()) {
      spec.origin.device_paths = services_.devices->take(record_.environment_id, spec.devices);
    }
    environment_ = services_.provider.create(record_.environment_id, record_.spec,
                                             services_.gateway.set_up_for(record_.tenant, grants));
  } catch (const std::exception& error) {
    record_.state = EnvironmentState::failed;
    record_.problem = error.what();
    throw;
  }
  record_.state = EnvironmentState::ready;
  note_boundary(record_, environment_->boundary());
  if (!record_.ready_at) {
    note_ready(record_, record_.created_at);
  }
  return *environment_;
}

void HeldEnvironment::stop() {
  environment_.reset();
  services_.provider.stop(record_.environment_id);
  record_.state = EnvironmentState::stopped;
}

std::optional<std::string> HeldEnvironment::quarantine(const std::string& reason) {
  record_.problem = reason;
  std::optional<std::string> place = services_.provider.find_files(record_.environment_id);
  if (place) {
    record_.state = EnvironmentState::quarantined;
    put_aside();
  }
  return place;
}

// Whoever learns of the quarantine may start a sandbox on these files at once.
void HeldEnvironment::put_aside() {
  environment_.reset();
  try {
    services_.provider.stop(record_.environment_id);
    is_put_aside_ = true;
  } catch (const std::exception& error) {
    log_line("cannot stop " + record_.environment_id + ": " + error.what());
  }
}

bool HeldEnvironment::claim_file(const std::string& path, const std::string& content_hash) {
  return claimed_files_.emplace(path, content_hash).second;
}

// What fails here is noted in the record, and the next daemon tries again.
void HeldEnvironment::release() {
  try {
    services_.faults.reach("destroy");
    environment_.reset();
    if (record_.state != EnvironmentState::quarantined) {
      services_.provider.destroy(record_.environment_id);
      record_.state = EnvironmentState::destroyed;
      record_.destroyed_at = now();
    } else if (!is_put_aside_) {
      services_.provider.stop(record_.environment_id);
    }
    if (!record_.spec.devices.empty()) {
      services_.devices->release(record_.environment_id);
    }
  } catch (const std::exception& error) {
    log_line("cannot clean up " + record_.environment_id + ": " + error.what());
    record_.problem = error.what();
  }
  Transaction transaction = services_.database.begin(Durability::deferred);
  services_.environments.save(transaction, record_);
  transaction.commit();
}

}  // namespace provost
