#include "harness/quotas.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "base/log.h"
#include "contract/validation.h"

namespace provost {
namespace {

// Nobody announces an edit of the config or the end of an environment.
constexpr Duration interval_of_looking(250);

void throw_refusal(const std::optional<OverQuota>& refusal) {
  if (refusal) {
    throw OverQuota(*refusal);
  }
}

bool limits_holdings(const AccountPath& path) {
  return std::ranges::any_of(path, &QuotaAccount::limits_holdings);
}

bool is_same_or_below(const std::string& subject, const std::string& above) {
  return (subject + "/").starts_with(above + "/");
}

bool may_see_account(const Identity& caller, const QuotaAccount& account) {
  if (account.subject.empty()) {
    return true;
  }
  const std::string own = caller.subject();
  const bool is_related =
      is_same_or_below(own, account.subject) || is_same_or_below(account.subject, own);
  const bool is_idle = account.running + account.waiting + account.environments == 0 &&
                       account.admissions.empty() && account.limits == QuotaFigures();
  return !account.subject.ends_with('/') && !is_idle && (is_related || caller.role != Role::agent);
}

}  // namespace

QuotaPlace::~QuotaPlace() {
  const std::scoped_lock lock(quotas_.mutex_);
  quotas_.release(*this);
}

bool QuotaPlace::is_granted() const {
  const std::scoped_lock lock(quotas_.mutex_);
  return state_ == State::granted;
}

bool QuotaPlace::wait(const Interrupts& interrupts) {
  const Wakeup& wakeup = interrupts.wakeup();
  std::unique_lock lock(quotas_.mutex_);
  while (state_ == State::waiting && !interrupts.asked_to_end()) {
    sleepers_.push_back(&wakeup);
    lock.unlock();
    try {
      if (wait_readable(wakeup.descriptor(), interval_of_looking)) {
        wakeup.clear();
      }
      quotas_.look_again();
    } catch (const std::exception& error) {
      log_line(std::string("cannot bring the quotas up to date: ") + error.what());
    }
    lock.lock();
    std::erase(sleepers_, &wakeup);
  }
  // What else woke it, such as input, is for the command.
  wakeup.wake();
  throw_refusal(refusal_);
  return !interrupts.asked_to_end();
}

std::shared_ptr<QuotaPlace> Quotas::admit(const Identity& caller, Demand demand) {
  const QuotaStanding standing = demand.standing;
  if (standing == QuotaStanding::upkeep) {
    return nullptr;
  }
  const bool needs_place = standing == QuotaStanding::sequel ? !demand.footprint.empty()
                                                             : standing != QuotaStanding::nested;
  const bool is_counted = standing != QuotaStanding::running && standing != QuotaStanding::accepted;
  // Its destructor takes the lock.
  std::shared_ptr<QuotaPlace> place(needs_place ? new QuotaPlace(*this, std::move(demand))
                                                : nullptr);
  const std::scoped_lock lock(mutex_);
  const Instant at = sources_.clock();
  follow_settings();
  accounts_.sweep(at);
  const AccountPath path = accounts_.path_of(caller.tenant, caller.subject());
  for (QuotaAccount* account : std::views::reverse(path)) {
    const std::optional<OverQuota> refusal = account->refuse_rate(at);
    if (standing == QuotaStanding::newcomer || standing == QuotaStanding::nested) {
      throw_refusal(refusal);
    }
  }
  if (place) {
    place->path_ = path;
    try {
      enter(*place, caller);
    } catch (const std::exception&) {
      release(*place);
      throw;
    }
  }
  for (QuotaAccount* account : path) {
    if (account->limits.operations_per_minute && is_counted) {
      account->admissions.push_back(at);
    }
  }
  return place;
}

std::vector<QuotaReport> Quotas::report(const Identity& caller,
                                        const std::optional<std::string>& tenant) {
  const std::string named = tenant.value_or(caller.tenant);
  if (named != caller.tenant && caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner may name another tenant");
  }
  validate_name(named, "the tenant");
  sources_.reload();
  const std::scoped_lock lock(mutex_);
  follow_settings();
  count_environments();
  accounts_.sweep(sources_.clock());
  accounts_.path_of(named, caller.subject());
  std::vector<QuotaReport> reports;
  for (auto& [key, account] : accounts_.all()) {
    account.forget_old_admissions(sources_.clock());
    if (account.tenant.empty() ? caller.role == Role::owner
                               : account.tenant == named && may_see_account(caller, account)) {
      reports.push_back(account.report());
    }
  }
  return reports;
}

void Quotas::look_again() {
  {
    const std::scoped_lock lock(mutex_);
    const Instant at = std::chrono::steady_clock::now();
    if (waiting_.empty() || at - looked_at_ < interval_of_looking) {
      return;
    }
    looked_at_ = at;
  }
  try {
    sources_.reload();
  } catch (const Error&) {
    // The quotas stay as they were. Each new request reports the fault.
    return;
  }
  const std::scoped_lock lock(mutex_);
  follow_settings();
  if (std::ranges::any_of(waiting_,
                          [](const QuotaPlace* one) { return limits_holdings(one->path_); })) {
    count_environments();
    turn_away_misfits();
    hand_out();
  }
}

void Quotas::follow_settings() {
  if (accounts_.apply(sources_.settings()) && !waiting_.empty()) {
    count_environments();
    turn_away_misfits();
    hand_out();
  }
}

void Quotas::count_environments() {
  sources_.update_holdings(stored_);
  for (auto& [key, account] : accounts_.all()) {
    account.environments = 0;
    account.of_environments = {};
  }
  for (const auto& [id, holding] : stored_) {
    if (!in_creation_.contains(id)) {
      add_environment(holding);
    }
  }
  for (const auto& [id, holding] : in_creation_) {
    add_environment(holding);
  }
}

void Quotas::add_environment(const LivingHolding& holding) {
  for (QuotaAccount* account : accounts_.path_of(holding.tenant, holding.subject)) {
    ++account->environments;
    account->of_environments = account->of_environments + holding.footprint;
  }
}

void Quotas::enter(QuotaPlace& place, const Identity& caller) {
  const Demand& demand = place.demand_;
  if (demand.standing == QuotaStanding::sequel) {
    require_room_to_run(place);
  }
  if (demand.standing == QuotaStanding::running || demand.standing == QuotaStanding::sequel) {
    move(place, QuotaPlace::State::granted);
    return;
  }
  const bool is_living = !demand.new_environment.empty();
  const bool is_limited = (is_living || !demand.footprint.empty()) && limits_holdings(place.path_);
  if (is_limited) {
    count_environments();
    for (const QuotaAccount* account : std::views::reverse(place.path_)) {
      throw_refusal(is_living ? account->refuse_environment() : std::nullopt);
      throw_refusal(account->refuse_footprint(demand.footprint, account->of_environments));
    }
  }
  if (is_living) {
    const LivingHolding holding{caller.tenant, caller.subject(), demand.footprint};
    in_creation_.emplace(demand.new_environment, holding);
    if (is_limited) {
      add_environment(holding);
    }
  }
  place.arrival_ = accounts_.next_turn();
  move(place, QuotaPlace::State::waiting);
  hand_out();
  if (place.state_ == QuotaPlace::State::waiting && demand.standing == QuotaStanding::newcomer) {
    require_room_to_wait(place);
  }
}

// It cannot wait, since the room may be held by its parent.
void Quotas::require_room_to_run(const QuotaPlace& place) {
  if (limits_holdings(place.path_)) {
    count_environments();
    for (const QuotaAccount* account : std::views::reverse(place.path_)) {
      throw_refusal(account->refuse_footprint_now(place.demand_.footprint));
    }
  }
}

void Quotas::require_room_to_wait(const QuotaPlace& place) const {
  for (const QuotaAccount* account : std::views::reverse(place.path_)) {
    throw_refusal(account->refuse_queue());
  }
  // However many tenants flood the daemon, each leaves as much room as it takes.
  const QuotaAccount& machine = *place.path_.at(0);
  const QuotaAccount& tenant = *place.path_.at(1);
  if (machine.running + machine.waiting + tenant.waiting > capacity_) {
    throw OverQuota("queued",
                    "the quota `queued` of " + tenant.title() + " is used up: it has " +
                        std::to_string(tenant.waiting - 1) +
                        " waiting, and the rest of the queue is kept for others; try again later",
                    std::chrono::seconds(1));
  }
}

void Quotas::hand_out() {
  while (QuotaPlace* next = next_to_run()) {
    move(*next, QuotaPlace::State::granted);
  }
}

// A large sandbox that waits for memory or processors is not overtaken by smaller ones of the same
// account, which would keep it waiting for ever.
QuotaPlace* Quotas::next_to_run() const {
  if (waiting_.empty() || waiting_.front()->path_.front()->is_full()) {
    return nullptr;
  }
  std::vector<QuotaPlace*> fitting;
  std::map<const QuotaAccount*, const QuotaPlace*> first_short_of_room;
  for (QuotaPlace* place : waiting_) {
    const QuotaAccount* obstacle = obstacle_of(*place);
    if (obstacle == nullptr) {
      fitting.push_back(place);
    } else if (!obstacle->is_full()) {
      const QuotaPlace*& first = first_short_of_room[obstacle];
      first = first == nullptr || comes_before(*place, *first) ? place : first;
    }
  }
  QuotaPlace* best = nullptr;
  for (QuotaPlace* place : fitting) {
    const auto is_reserved = [&](const QuotaAccount* account) {
      const auto first = first_short_of_room.find(account);
      return first != first_short_of_room.end() && comes_before(*first->second, *place);
    };
    const bool must_yield =
        !place->own_footprint().empty() && std::ranges::any_of(place->path_, is_reserved);
    if (!must_yield && (best == nullptr || comes_before(*place, *best))) {
      best = place;
    }
  }
  return best;
}

// The lowest account that has no room for it, or null.
QuotaAccount* Quotas::obstacle_of(const QuotaPlace& place) {
  for (QuotaAccount* account : std::views::reverse(place.path_)) {
    const Footprint total = account->of_running + account->of_environments + place.own_footprint();
    if (account->is_full() || (!place.demand_.footprint.empty() && !account->can_hold(total))) {
      return account;
    }
  }
  return nullptr;
}

bool Quotas::comes_before(const QuotaPlace& one, const QuotaPlace& other) {
  const auto [own, others] = std::ranges::mismatch(one.path_, other.path_);
  if (own == one.path_.end() || others == other.path_.end()) {
    return one.arrival_ < other.arrival_;
  }
  return std::tie((*own)->running, (*own)->turn) < std::tie((*others)->running, (*others)->turn);
}

// The quota has been lowered, or living environments have taken the room, since their admission.
void Quotas::turn_away_misfits() {
  for (QuotaPlace* place : std::vector(waiting_)) {
    const Footprint& asked = place->demand_.footprint;
    const Footprint counted = asked - place->own_footprint();
    for (const QuotaAccount* account : std::views::reverse(place->path_)) {
      place->refusal_ = account->refuse_footprint(asked, account->of_environments - counted);
      if (place->refusal_) {
        move(*place, QuotaPlace::State::outside);
        // Those behind it may fit without it.
        if (in_creation_.erase(place->demand_.new_environment) > 0) {
          count_environments();
        }
        break;
      }
    }
  }
}

void Quotas::move(QuotaPlace& place, QuotaPlace::State state) {
  const QuotaPlace::State before = std::exchange(place.state_, state);
  if (before == QuotaPlace::State::waiting) {
    std::erase(waiting_, &place);
  }
  if (state == QuotaPlace::State::waiting) {
    waiting_.push_back(&place);
  }
  const std::uint64_t operations = place.demand_.standing == QuotaStanding::sequel ? 0 : 1;
  for (QuotaAccount* account : place.path_) {
    account->waiting -= before == QuotaPlace::State::waiting ? 1 : 0;
    account->waiting += state == QuotaPlace::State::waiting ? 1 : 0;
    if (state == QuotaPlace::State::granted) {
      account->running += operations;
      account->of_running = account->of_running + place.own_footprint();
      account->turn = accounts_.next_turn();
    } else if (before == QuotaPlace::State::granted) {
      account->running -= operations;
      account->of_running = account->of_running - place.own_footprint();
      account->turn = accounts_.next_turn();
    }
  }
  for (const Wakeup* sleeper : place.sleepers_) {
    sleeper->wake();
  }
}

void Quotas::release(QuotaPlace& place) {
  if (place.state_ == QuotaPlace::State::outside) {
    return;
  }
  move(place, QuotaPlace::State::outside);
  try {
    if (in_creation_.erase(place.demand_.new_environment) > 0 && limits_holdings(place.path_)) {
      count_environments();
    }
  } catch (const std::exception& error) {
    log_line(std::string("cannot count the living environments: ") + error.what());
  }
  hand_out();
}

}  // namespace provost
