// A living environment that is not gone, as this daemon holds it: its record, its sandbox and how
// active it is. Safe to use from many threads.
//
// Whoever changes its state takes its Turn first. An operation needs none to enter it.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "harness/environment_network.h"
#include "harness/living/living_sandbox.h"
#include "harness/living/port_relay.h"
#include "harness/living/visit.h"
#include "harness/restore/targets.h"
#include "store/connection.h"

namespace provost {

class AlarmClock;
struct Services;

// What a Resident needs done without being asked.
enum class Chore : std::uint8_t {
  none,
  expire,       // its hard lifetime is over
  idle_out,     // its idle lifetime is over
  note_death,   // its guest has gone
  end_sandbox,  // it is quarantined, or nobody needs its bare sandbox any more
};

class Turn {
 public:
  Turn(Turn&&) noexcept = default;
  Turn& operator=(Turn&&) = delete;
  ~Turn();

  Resident* operator->() const { return resident_.get(); }
  const std::shared_ptr<Resident>& resident() const { return resident_; }

 private:
  friend class Resident;
  explicit Turn(std::shared_ptr<Resident> resident) : resident_(std::move(resident)) {}

  std::shared_ptr<Resident> resident_;
};

class Resident : public std::enable_shared_from_this<Resident> {
 public:
  Resident(Services& services, AlarmClock& alarms, EnvironmentRecord record);

  const std::string& id() const { return id_; }
  std::shared_ptr<const EnvironmentRecord> record() const;
  // The record, with its activity up to now.
  EnvironmentRecord view();
  // Stores the changed record. If that fails, nothing has changed.
  void change(Durability durability, const std::function<void(EnvironmentRecord&)>& edit);

  // Waits for it. Throws `conflict` if its holder is waiting for operations to end, unless the
  // caller is no operation and `insists`; and `unavailable` once the daemon is stopping.
  Turn take_turn(bool insists = false);
  std::optional<Turn> try_turn();

  // Nothing if something has to be done first, which takes the Turn.
  std::optional<Visit> enter(Need need);
  void leave();
  void touch();

  std::shared_ptr<LivingSandbox> sandbox() const;
  EnvironmentNetwork& network() { return network_; }
  void detach();
  bool is_detached() const;

  // For the holder of the Turn.

  void install(std::shared_ptr<LivingSandbox> sandbox);
  // No operation enters from now on, and it has no network.
  void drop_sandbox();
  // Also ends its processes, and keeps its files.
  void end_sandbox();
  // Commands can enter only while the network has been opened, with or without grants.
  void note_network(bool is_open);
  bool has_network() const;
  // Until the Turn ends, whoever wants it is refused.
  void refuse_others();
  // No operation enters until the Turn ends or admit_visits().
  void bar_visits();
  void admit_visits();
  void await_end_of_visits();
  // Chore::idle_out and Chore::end_sandbox also bar visits, so that they stay due.
  Chore claim_chore();
  void postpone_chores(Duration delay);

  std::map<std::uint16_t, PortRelay::Listener> listeners;  // by the port inside
  OpenSession open_session;  // for its targets; empty: none can be had

 private:
  friend class Turn;

  // These need `mutex_`.
  // A browser or a desktop always has processes, so there only operations count.
  bool is_active() const {
    return visits_ > 0 || (is_busy_ && record_->spec.kind == EnvironmentKind::code);
  }
  void account();
  std::pair<Chore, Time> next_chore() const;
  void set_alarm() const;

  void end_turn();
  void note_change(const LivingSandbox* sandbox);

  Services& services_;
  AlarmClock& alarms_;
  std::string id_;
  EnvironmentNetwork network_;

  std::mutex change_mutex_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const EnvironmentRecord> record_;
  bool is_taken_ = false;
  bool refuses_others_ = false;
  bool is_barred_ = false;
  bool has_network_ = false;
  bool is_detached_ = false;

  std::size_t visits_ = 0;
  bool is_busy_ = false;
  Time last_active_;
  Time idle_since_;  // later than `last_active_` if a daemon has started since
  Time accounted_at_;
  Time::duration idle_time_;
  Time::duration busy_time_;
  Time no_chore_before_;

  // Last, since its listener uses the others.
  std::shared_ptr<LivingSandbox> sandbox_;
};

// With the tenant's secrets masked, as it is stored and shown.
EnvironmentRecord redacted(Services& services, EnvironmentRecord record);

}  // namespace provost
