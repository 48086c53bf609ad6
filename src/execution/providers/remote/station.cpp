#include "execution/providers/remote/station.h"

#include <fmt/format.h>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/log.h"
#include "execution/providers/remote/outpost_note.h"

namespace provost {
namespace {

constexpr Duration time_out_of_favour = std::chrono::seconds(30);
constexpr Duration pool_review_interval = std::chrono::seconds(5);
constexpr Duration sweep_interval = std::chrono::minutes(10);
// So that a refill does not compete with the start of the command that has caused it.
constexpr Duration refill_delay(100);

}  // namespace

Station::Station(const ProviderSettings& settings, std::unique_ptr<MachineEngine> engine,
                 const std::string& folder, StreamWatcher& watcher, FleetCommons* commons)
    : settings_(settings),
      engine_(std::move(engine)),
      state_file_(folder + "/state.json"),
      watcher_(watcher),
      commons_(commons),
      pools_(settings.warm) {
  if (const std::optional<std::string> text = read_file_if_present(state_file_)) {
    state_ = from_json_text<ProviderState>(*text, state_file_);
  }
}

void Station::end_upkeep() {
  upkeep_ = {};
  for (const Machine& machine : pools_.take_spent(true)) {
    abandon(machine.name);
  }
}

ProviderDescriptor Station::descriptor() const {
  ProviderDescriptor descriptor = engine_->describe();
  descriptor.name = settings_.name;
  descriptor.type = settings_.type;
  descriptor.state = state_;
  descriptor.isolation = settings_.isolation;
  descriptor.warm_pools = pools_.status();
  return descriptor;
}

MachineEngine& Station::engine() const {
  if (state_ == ProviderState::left) {
    require_active();
  }
  return *engine_;
}

MachineEngine& Station::engine_under_lease() const {
  if (commons_ != nullptr) {
    commons_->confirm_lease();
  }
  return engine();
}

void Station::require_active() const {
  if (const ProviderState state = state_; state != ProviderState::active) {
    throw Error(ErrorKind::unsupported,
                fmt::format("the provider `{0}` {1}; `provost provider activate {0}` undoes that",
                            settings_.name,
                            state == ProviderState::left ? "has been left" : "is draining"));
  }
}

void Station::adopt(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  owned_.insert(name);
}

void Station::disown(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  owned_.erase(name);
  runaways_.erase(name);
}

void Station::begin_upkeep() {
  upkeep_ = std::jthread([this](const std::stop_token& stop) { keep_up(stop); });
}

void Station::sweep_soon() {
  const std::scoped_lock lock(mutex_);
  is_sweep_due_ = has_news_ = true;
  news_.notify_one();
}

void Station::set_state(ProviderState state) {
  const std::scoped_lock one_at_a_time(tending_);
  replace_file_durably(state_file_, to_json_text(state));
  state_ = state;
  if (state != ProviderState::active) {
    const std::scoped_lock after_those_under_way(starting_);
    for (const Machine& machine : pools_.take_spent(true)) {
      remove(machine.name);
    }
  }
}

bool Station::is_healthy() const {
  return Clock::now() >= unhealthy_until_.load();
}

std::optional<IdleMachine> Station::claim_warm(const EnvironmentSpec& spec,
                                               const MachineShape& shape) {
  require_active();
  std::optional<IdleMachine> claimed = pools_.claim(spec, shape);
  const std::scoped_lock lock(mutex_);
  has_news_ = true;
  news_.notify_one();
  return claimed;
}

GuestLink Station::start(Machine& machine) {
  require_active();
  const std::shared_lock under_way(starting_);
  require_active();
  machine.name =
      fmt::format("{}{}-{}{}", machine_prefix, settings_.name,
                  commons_ == nullptr ? "" : commons_->own_tag(), to_hex(random_bytes(8)));
  adopt(machine.name);
  try {
    engine_->launch(machine);
    std::optional<FerryLink> link = engine_->connect(machine, false);
    if (!link) {
      throw Error(ErrorKind::unavailable, "the machine has ended at once");
    }
    GuestLink guest = link_to_guest(std::move(*link), machine, watcher_, settings_.start_timeout);
    unhealthy_until_ = Clock::time_point();
    return guest;
  } catch (const Error& error) {
    abandon(machine.name);
    if (error.kind() == ErrorKind::unavailable) {
      unhealthy_until_ = Clock::now() + time_out_of_favour;
    }
    throw Error(error.kind(), "the provider `" + settings_.name +
                                  "` cannot start an environment: " + error.what());
  }
}

IdleMachine Station::launch(const MachineShape& shape) {
  Machine machine{.key = to_hex(random_bytes(32)), .shape = shape};
  GuestLink link = start(machine);
  try {
    return {machine, stand_down(std::move(link), settings_.patience)};
  } catch (const std::exception&) {
    abandon(machine.name);
    throw;
  }
}

std::pair<Machine, GuestLink> Station::restore(const Machine& parent,
                                               const std::string& memory_snapshot) {
  Machine machine = parent;
  machine.memory_snapshot = memory_snapshot;
  GuestLink link = start(machine);
  return {std::move(machine), std::move(link)};
}

std::optional<GuestLink> Station::reach(const Machine& machine, bool revives) {
  std::optional<FerryLink> link = engine_under_lease().connect(machine, revives);
  if (!link) {
    return std::nullopt;
  }
  return link_to_guest(std::move(*link), machine, watcher_, settings_.patience);
}

void Station::await(const std::string& name, MachineEngine::Presence wanted) {
  const auto deadline = Clock::now() + settings_.patience;
  for (Duration pause(10); engine_->look_at(name) > wanted;
       pause = std::min(pause * 2, Duration(200))) {
    if (Clock::now() > deadline) {
      throw Error(ErrorKind::unavailable,
                  fmt::format("the provider `{0}` still has {1} after {2}; `provost provider show "
                              "{0}` lists its residue",
                              settings_.name, name, format_duration(settings_.patience)));
    }
    std::this_thread::sleep_for(pause);
  }
}

void Station::halt(const std::string& name) {
  try {
    engine_under_lease().halt(name);
    await(name, MachineEngine::Presence::halted);
  } catch (const std::exception&) {
    const std::scoped_lock lock(mutex_);
    runaways_.insert(name);
    throw;
  }
}

void Station::remove(const std::string& name) {
  try {
    engine_under_lease().remove(name);
    await(name, MachineEngine::Presence::gone);
  } catch (const std::exception&) {
    disown(name);
    throw;
  }
  disown(name);
}

void Station::abandon(const std::string& name) {
  try {
    engine_under_lease().remove(name);
  } catch (const std::exception& error) {
    log_line("cannot remove " + name + ": " + error.what());
  }
  disown(name);
}

// One that is owned before or after the look was being started or removed meanwhile.
std::vector<std::string> Station::strays() {
  std::unique_lock lock(mutex_);
  const std::set<std::string> before = owned_;
  lock.unlock();
  std::vector<std::string> found = engine().list();
  if (commons_ != nullptr && !found.empty()) {
    drop_those_of_replicas(found);
  }
  lock.lock();
  std::erase_if(found, [&](const std::string& name) {
    return before.contains(name) || owned_.contains(name);
  });
  return found;
}

// A replica answers for the machines that it has started while it is present, and a note for one
// that has an environment.
void Station::drop_those_of_replicas(std::vector<std::string>& names) const {
  const std::set<std::string> tags = commons_->other_tags();
  std::set<std::string> noted;
  for (const auto& [id, text] : commons_->notes(NoteKind::outpost)) {
    if (const auto note = from_json_text<OutpostNote>(text, "the note on " + id); note.machine) {
      noted.insert(note.machine->name);
    }
  }
  std::erase_if(names, [&](const std::string& name) {
    return noted.contains(name) ||
           tags.contains(name.substr(name.rfind('-') + 1, commons_->own_tag().size()));
  });
}

std::vector<std::string> Station::residue() {
  std::vector<std::string> found = strays();
  std::unique_lock lock(mutex_);
  const std::set<std::string> runaways = runaways_;
  lock.unlock();
  std::ranges::copy_if(runaways, std::back_inserter(found), [&](const std::string& name) {
    return engine().look_at(name) == MachineEngine::Presence::running;
  });
  std::ranges::sort(found);
  return found;
}

void Station::keep_up(const std::stop_token& stop) {
  for (Clock::time_point next_sweep; !stop.stop_requested();) {
    try {
      const bool is_due = is_sweep_due_.exchange(false) || Clock::now() >= next_sweep;
      if (is_due && state_ != ProviderState::left) {
        next_sweep = Clock::now() + sweep_interval;
        for (const std::string& name : strays()) {
          abandon(name);
        }
      }
      while (!stop.stop_requested() && tend_pools()) {
      }
    } catch (const std::exception& error) {
      log_line("cannot look after the provider " + settings_.name + ": " + error.what());
      unhealthy_until_ = Clock::now() + time_out_of_favour;
    }
    std::unique_lock lock(mutex_);
    const Duration pause = settings_.warm.empty() ? sweep_interval : pool_review_interval;
    news_.wait_for(lock, stop, pause, [&] { return std::exchange(has_news_, false); });
    news_.wait_for(lock, stop, refill_delay, [] { return false; });
  }
}

// True if it has started a machine.
bool Station::tend_pools() {
  const std::scoped_lock one_at_a_time(tending_);
  for (const Machine& machine : pools_.take_spent(state_ != ProviderState::active)) {
    abandon(machine.name);
  }
  const std::optional<MachineShape> shape = is_healthy() ? pools_.wanted() : std::nullopt;
  if (!shape) {
    return false;
  }
  if (const std::optional<IdleMachine> unwanted = pools_.add(launch(*shape))) {
    abandon(unwanted->machine.name);
  }
  return true;
}

}  // namespace provost
