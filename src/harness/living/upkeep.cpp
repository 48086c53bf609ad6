#include "harness/living/upkeep.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "base/log.h"
#include "base/units.h"
#include "control/environments/transitions.h"
#include "harness/living/authority.h"
#include "harness/living/clean_up.h"
#include "harness/living/end_reasons.h"
#include "harness/living/living_parts.h"
#include "harness/living/published_ports.h"
#include "harness/living/starting.h"
#include "harness/living/stopping.h"

namespace provost {
namespace {

constexpr Duration delay_after_failure = std::chrono::seconds(30);
// Most of the time goes on waiting for guests to answer.
constexpr std::size_t most_taken_over_at_once = 8;

void logging_failure(const std::string& what, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    log_line("cannot " + what + ": " + error.what());
  }
}

void do_chore(LivingParts& parts, const Turn& turn, Chore chore) {
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  const LivingTerms& terms = record->terms;
  if (chore == Chore::expire) {
    clean_up(parts, turn,
             hard_lifetime_reason + format_duration(terms.hard_ttl.value()) + " was over", false);
  } else if (chore == Chore::idle_out && terms.persistence == Persistence::ephemeral) {
    clean_up(parts, turn, idle_reason + format_duration(terms.idle_ttl.value()), false);
  } else if (chore == Chore::idle_out) {
    stop_idle(parts, turn);
  } else if (chore == Chore::note_death) {
    note_death(parts, turn);
  } else if (chore == Chore::end_sandbox && turn->sandbox()->is_bare()) {
    turn->end_sandbox();
  } else if (chore == Chore::end_sandbox) {
    halt(parts, turn, "it was quarantined");
  }
}

void attach(LivingParts& parts, const Turn& turn) {
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  std::unique_ptr<LivingEnvironment> found =
      parts.services.provider.attach(turn->id(), record->spec);
  if (!found) {
    return;
  }
  // The last daemon may have died between a change to the record and that to the guest.
  found->set_expiry(record->expires_at);
  const auto sandbox = std::make_shared<LivingSandbox>(std::move(found), false);
  sandbox->set_paused(!is_running(*record));
  turn->install(sandbox);
}

// Such as a bare one. Stopping syncs the disk, which is too slow to do for every environment.
bool has_stray_guest(LivingParts& parts, const EnvironmentRecord& record) {
  try {
    return parts.services.provider.attach(record.environment_id, record.spec) != nullptr;
  } catch (const Error&) {
    return true;
  }
}

void take_over_one(LivingParts& parts, const Turn& turn) {
  const EnvironmentState state = turn->record()->state;
  if (state == EnvironmentState::started || state == EnvironmentState::ready ||
      state == EnvironmentState::paused) {
    logging_failure("attach to " + turn->id(), [&] { attach(parts, turn); });
    note_death(parts, turn);
  } else if (has_stray_guest(parts, *turn->record())) {
    turn->end_sandbox();
  }
  if (!turn->record()->end_reason) {
    restore_ports(parts, turn);
  }
}

void go_on(LivingParts& parts, const std::shared_ptr<Resident>& resident) {
  const Turn turn = resident->take_turn(true);
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  if (record->end_reason) {
    clean_up(parts, turn, *record->end_reason, false);
  } else if (record->state == EnvironmentState::provisioning) {
    clean_up_failed_start(parts, turn, "the daemon stopped while it was being provisioned");
  } else if (is_running(*record) && !turn->has_network()) {
    reopen_network(parts, turn);
  }
}

// Without grants, its network can wait for its next command.
bool needs_network(const EnvironmentRecord& record) {
  const Grants& grants = record.spec.grants;
  return is_running(record) && (grants.has_network() || !grants.secret_names().empty());
}

}  // namespace

void attend_to(LivingParts& parts, const std::string& environment_id) {
  const std::shared_ptr<Resident> resident = parts.roster.find(environment_id);
  // Whoever has the Turn sets the alarm again.
  const std::optional<Turn> turn = resident ? resident->try_turn() : std::nullopt;
  if (!turn) {
    return;
  }
  try {
    do_chore(parts, *turn, resident->claim_chore());
  } catch (const std::exception&) {
    resident->postpone_chores(delay_after_failure);
    throw;
  }
}

Residents take_over(LivingParts& parts, std::vector<EnvironmentRecord> records) {
  Residents residents;
  // Until it is attached, a caller would find its processes gone.
  std::vector<std::optional<Turn>> turns;
  for (EnvironmentRecord& record : records) {
    // Other environments of single operations are about to be destroyed.
    const bool is_living = record.purpose == Purpose::living;
    if (is_living ? !record.is_gone() : record.state == EnvironmentState::quarantined) {
      parts.devices.restore(record.environment_id, record.spec.devices,
                            record.spec.origin.device_paths);
    }
    if (is_living && !record.is_gone() && !parts.roster.find(record.environment_id)) {
      residents.push_back(
          std::make_shared<Resident>(parts.services, parts.alarms, std::move(record)));
      turns.emplace_back(residents.back()->take_turn());
      parts.roster.add(residents.back());
    }
  }
  std::atomic<std::size_t> next = 0;
  const auto take_some = [&] {
    for (std::size_t index = next++; index < residents.size(); index = next++) {
      logging_failure("take over " + residents[index]->id(),
                      [&] { take_over_one(parts, turns[index].value()); });
      turns[index].reset();
    }
  };
  std::vector<std::jthread> threads;
  while (threads.size() < std::min(most_taken_over_at_once, residents.size())) {
    threads.emplace_back(take_some);
  }
  threads.clear();
  return residents;
}

void finish_taking_over(LivingParts& parts, const Residents& taken) {
  std::vector<std::shared_ptr<Resident>> offline;
  std::vector<std::shared_ptr<Resident>> ending;
  for (const std::shared_ptr<Resident>& resident : taken) {
    const std::shared_ptr<const EnvironmentRecord> record = resident->record();
    if (record->end_reason || record->state == EnvironmentState::provisioning) {
      ending.push_back(resident);
    } else if (record->state == EnvironmentState::started) {
      parts.workers.start([&parts, resident] {
        go_on(parts, resident);
        bring_to_readiness(parts, resident);
      });
    } else if (needs_network(*record)) {
      offline.push_back(resident);
    }
  }
  for (const auto* residents : {&offline, &ending}) {
    if (!residents->empty()) {
      parts.workers.start([&parts, queue = *residents] {
        for (const std::shared_ptr<Resident>& resident : queue) {
          logging_failure("go on with " + resident->id(), [&] { go_on(parts, resident); });
        }
      });
    }
  }
}

void hand_over(LivingParts& parts) {
  parts.roster.close();
  const std::vector<std::shared_ptr<Resident>> residents = parts.roster.all();
  std::vector<std::shared_ptr<Resident>> running;
  for (const std::shared_ptr<Resident>& resident : residents) {
    if (resident->sandbox() && !resident->is_detached()) {
      running.push_back(resident);
    }
    resident->detach();
  }
  parts.alarms.stop();
  parts.workers.wait_until_idle();
  for (const std::shared_ptr<Resident>& resident : running) {
    logging_failure("hand over " + resident->id(), [&] {
      resident->network().close();
      resident->change(Durability::deferred, [](EnvironmentRecord&) {});
    });
  }
}

}  // namespace provost
