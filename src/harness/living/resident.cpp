#include "harness/living/resident.h"

#include <algorithm>

#include "control/environments/transitions.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/living/alarm_clock.h"
#include "harness/profiles/profiles.h"
#include "harness/redaction.h"
#include "harness/services.h"

namespace provost {

Turn::~Turn() {
  if (resident_) {
    resident_->end_turn();
  }
}

Resident::Resident(Services& services, AlarmClock& alarms, EnvironmentRecord record)
    : services_(services),
      alarms_(alarms),
      id_(record.environment_id),
      network_(services, record.tenant, record.environment_id),
      record_(std::make_shared<const EnvironmentRecord>(std::move(record))),
      last_active_(record_->last_active_at.value_or(record_->created_at)),
      idle_since_(now()),
      accounted_at_(idle_since_),
      idle_time_(record_->idle_time),
      busy_time_(record_->busy_time) {
  network_.set_cookies_closed(record_->has_had_cdp_client);
}

std::shared_ptr<const EnvironmentRecord> Resident::record() const {
  const std::scoped_lock lock(mutex_);
  return record_;
}

EnvironmentRecord Resident::view() {
  const std::scoped_lock lock(mutex_);
  account();
  EnvironmentRecord record = *record_;
  record.last_active_at = last_active_;
  record.idle_time = std::chrono::floor<Duration>(idle_time_);
  record.busy_time = std::chrono::floor<Duration>(busy_time_);
  return record;
}

void Resident::change(Durability durability, const std::function<void(EnvironmentRecord&)>& edit) {
  const std::scoped_lock changing(change_mutex_);
  const auto record = std::make_shared<EnvironmentRecord>(view());
  const EnvironmentState before = record->state;
  edit(*record);
  require_transition(*record, before);
  const EnvironmentRecord stored = redacted(services_, *record);
  Transaction transaction = services_.database.begin(durability);
  services_.environments.save(transaction, stored);
  transaction.commit();

  const std::scoped_lock lock(mutex_);
  account();
  record_ = record;
  set_alarm();
}

Turn Resident::take_turn(bool insists) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !is_taken_ || is_detached_ || (refuses_others_ && !insists); });
  if (is_detached_) {
    throw Error(ErrorKind::unavailable, "the daemon is stopping");
  }
  if (is_taken_) {
    throw Error(ErrorKind::conflict, "the environment " + record_->title() + " is being " +
                                         (record_->end_reason ? "destroyed" : "stopped"));
  }
  is_taken_ = true;
  return Turn(shared_from_this());
}

std::optional<Turn> Resident::try_turn() {
  const std::scoped_lock lock(mutex_);
  if (is_taken_ || is_detached_) {
    return std::nullopt;
  }
  is_taken_ = true;
  return Turn(shared_from_this());
}

void Resident::end_turn() {
  const std::scoped_lock lock(mutex_);
  is_taken_ = refuses_others_ = is_barred_ = false;
  set_alarm();
  changed_.notify_all();
}

std::optional<Visit> Resident::enter(Need need) {
  std::unique_lock lock(mutex_);
  if (!sandbox_ || !sandbox_->environment().is_alive() || is_barred_ ||
      (need != Need::files && sandbox_->is_bare())) {
    return std::nullopt;
  }
  if (need == Need::commands && (!is_running(*record_) || !has_network_)) {
    return std::nullopt;
  }
  account();
  ++visits_;
  std::shared_ptr<LivingSandbox> sandbox = sandbox_;
  lock.unlock();
  return Visit(shared_from_this(), std::move(sandbox));
}

void Resident::leave() {
  const std::scoped_lock lock(mutex_);
  account();
  if (--visits_ == 0 && sandbox_ && sandbox_->is_bare()) {
    set_alarm();
    changed_.notify_all();
  }
}

void Resident::touch() {
  const std::scoped_lock lock(mutex_);
  last_active_ = idle_since_ = now();
}

std::shared_ptr<LivingSandbox> Resident::sandbox() const {
  const std::scoped_lock lock(mutex_);
  return sandbox_;
}

void Resident::detach() {
  {
    const std::scoped_lock lock(mutex_);
    is_detached_ = true;
    changed_.notify_all();
  }
  if (const std::shared_ptr<LivingSandbox> held = sandbox()) {
    held->environment().detach();
  }
}

bool Resident::is_detached() const {
  const std::scoped_lock lock(mutex_);
  return is_detached_;
}

void Resident::install(std::shared_ptr<LivingSandbox> sandbox) {
  const LivingSandbox* installed = sandbox.get();
  sandbox->environment().on_change([known = weak_from_this(), installed] {
    if (const std::shared_ptr<Resident> resident = known.lock()) {
      resident->note_change(installed);
    }
  });
  {
    const std::scoped_lock lock(mutex_);
    account();
    sandbox_.swap(sandbox);
  }
  note_change(installed);
  if (is_detached()) {
    detach();
  }
}

void Resident::drop_sandbox() {
  std::shared_ptr<LivingSandbox> ended;
  {
    const std::scoped_lock lock(mutex_);
    account();
    ended.swap(sandbox_);
    is_busy_ = has_network_ = false;
  }
  network_.close();
}

void Resident::end_sandbox() {
  drop_sandbox();
  if (const std::shared_ptr<const EnvironmentRecord> own = record(); !own->spec.profile.empty()) {
    services_.profiles->leases().release(*own, "its processes have ended");
  }
  services_.provider.stop(id_);
}

void Resident::note_change(const LivingSandbox* sandbox) {
  std::unique_lock lock(mutex_);
  if (sandbox != sandbox_.get()) {
    return;
  }
  account();
  is_busy_ = sandbox->environment().is_busy();
  if (!sandbox->environment().is_alive()) {
    set_alarm();
  }
  if (!is_busy_) {
    lock.unlock();
    network_.rest();
  }
}

void Resident::note_network(bool is_open) {
  const std::scoped_lock lock(mutex_);
  has_network_ = is_open;
}

bool Resident::has_network() const {
  const std::scoped_lock lock(mutex_);
  return has_network_;
}

void Resident::refuse_others() {
  const std::scoped_lock lock(mutex_);
  refuses_others_ = true;
  changed_.notify_all();
}

void Resident::bar_visits() {
  const std::scoped_lock lock(mutex_);
  is_barred_ = true;
}

void Resident::admit_visits() {
  const std::scoped_lock lock(mutex_);
  is_barred_ = false;
}

void Resident::await_end_of_visits() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return visits_ == 0 || is_detached_; });
}

Chore Resident::claim_chore() {
  const std::scoped_lock lock(mutex_);
  account();
  const auto [chore, due] = next_chore();
  if (due > now()) {
    return Chore::none;
  }
  is_barred_ = chore == Chore::idle_out || chore == Chore::end_sandbox;
  return chore;
}

void Resident::postpone_chores(Duration delay) {
  const std::scoped_lock lock(mutex_);
  no_chore_before_ = now() + delay;
}

// The processes of a paused environment do no work, but they hold their memory.
void Resident::account() {
  const Time time = now();
  const bool is_working = is_active() && record_->state != EnvironmentState::paused;
  if (is_working) {
    last_active_ = idle_since_ = time;
  }
  if (sandbox_ && time > accounted_at_) {
    (is_working ? busy_time_ : idle_time_) += time - accounted_at_;
  }
  accounted_at_ = time;
}

// An active environment is looked at again when it could first have been idle for long enough.
std::pair<Chore, Time> Resident::next_chore() const {
  const EnvironmentRecord& record = *record_;
  std::pair next{Chore::none, Time::max()};
  const auto consider = [&](Chore chore, Time due) {
    if (due < next.second) {
      next = {chore, due};
    }
  };
  if (!record.end_reason && record.expires_at) {
    consider(Chore::expire, *record.expires_at);
  }
  if (sandbox_ && next.second > now()) {
    const bool is_quarantined = record.state == EnvironmentState::quarantined;
    if (sandbox_->is_bare() ? visits_ == 0 : is_quarantined) {
      consider(Chore::end_sandbox, {});
    } else if (!sandbox_->environment().is_alive()) {
      consider(Chore::note_death, {});
    } else if (is_running(record) && record.state == EnvironmentState::ready &&
               record.terms.idle_ttl) {
      consider(Chore::idle_out, (is_active() ? now() : idle_since_) + *record.terms.idle_ttl);
    }
  }
  return {next.first, std::max(next.second, no_chore_before_)};
}

void Resident::set_alarm() const {
  if (record_->is_gone()) {
    alarms_.cancel(id_);
  } else if (const auto [chore, due] = next_chore(); chore != Chore::none) {
    alarms_.set(id_, due);
  }
}

EnvironmentRecord redacted(Services& services, EnvironmentRecord record) {
  const SharedPatterns secrets = services.secrets.patterns(record.tenant);
  if (!secrets) {
    return record;
  }
  const auto mask = [&](std::string& text) { text = redact(secrets, text); };
  redact_spec(record.spec, secrets);
  mask(record.terms.start);
  std::ranges::for_each(record.terms.ready, mask);
  std::ranges::for_each(record.terms.targets, mask);
  for (TargetState& target : record.circumstances.targets) {
    mask(target.url);
  }
  for (auto& [key, value] : record.terms.labels) {
    mask(value);
  }
  if (record.problem) {
    mask(*record.problem);
  }
  return record;
}

}  // namespace provost
