// Applies the operator's quotas: refuses what is beyond them, and lets operations take turns for
// places. Safe to use from many threads.
//
// A free place goes to the tenant with the fewest operations running, and among equals to the one
// that had a place longest ago; then in the same way to one of its subjects, and to one of that
// subject's sub-agents. Each of those is served in the order of arrival.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "contract/command.h"
#include "contract/identity.h"
#include "harness/quota_accounts.h"

namespace provost {

class Quotas;

enum class QuotaStanding : std::uint8_t {
  newcomer,  // waits for a place, and may be refused
  accepted,  // waits for a place, however long the queue; it has counted towards the rate
  running,   // takes a place at once, even beyond the quota
  nested,    // runs in its parent's place, and may be refused for the rate
  sequel,    // runs in its parent's place, and is refused only if its own sandbox has no room
  upkeep,    // the daemon's own, which no quota touches
};

struct Demand {
  QuotaStanding standing = QuotaStanding::newcomer;
  Footprint footprint;          // of the sandbox that it starts
  std::string new_environment;  // that sandbox's id, if it is a living environment
};

struct LivingHolding {
  std::string tenant;
  std::string subject;
  Footprint footprint;
  bool is_final = true;  // false until it has started, and its record has the default limits
};
using LivingHoldings = std::map<std::string, LivingHolding>;  // by the environment's id

// An operation's place in the queue, and then among those that run, for as long as it lives.
class QuotaPlace {
 public:
  QuotaPlace(const QuotaPlace&) = delete;
  QuotaPlace& operator=(const QuotaPlace&) = delete;
  ~QuotaPlace();

  bool is_granted() const;
  // False if the operation was asked to end first. Throws OverQuota if it can no longer fit.
  bool wait(const Interrupts& interrupts);

 private:
  friend class Quotas;
  enum class State : std::uint8_t { outside, waiting, granted };

  QuotaPlace(Quotas& quotas, Demand demand) : quotas_(quotas), demand_(std::move(demand)) {}

  // A new living environment is counted as one from its admission.
  Footprint own_footprint() const {
    return demand_.new_environment.empty() ? demand_.footprint : Footprint();
  }

  Quotas& quotas_;
  const Demand demand_;
  AccountPath path_;
  State state_ = State::outside;
  std::uint64_t arrival_ = 0;
  std::optional<OverQuota> refusal_;
  std::vector<const Wakeup*> sleepers_;
};

class Quotas {
 public:
  struct Sources {
    // The same object until they change.
    std::function<std::shared_ptr<const QuotaSettings>()> settings;
    // Brings those up to date. Called now and then while operations wait, with no lock held.
    std::function<void()> reload;
    // Makes its argument the living environments that are stored and not gone.
    std::function<void(LivingHoldings&)> update_holdings;
    std::function<Instant()> clock = std::chrono::steady_clock::now;
  };

  // `capacity` is how many operations the daemon can have, waiting ones included.
  Quotas(Sources sources, std::size_t capacity)
      : sources_(std::move(sources)), capacity_(capacity) {}

  // Null if it needs no place of its own. Throws OverQuota. Places must not outlive this object.
  std::shared_ptr<QuotaPlace> admit(const Identity& caller, Demand demand);

  // Only the owner sees the machine, and may name another tenant. Of subjects, an agent sees those
  // above and below itself.
  std::vector<QuotaReport> report(const Identity& caller, const std::optional<std::string>& tenant);

 private:
  friend class QuotaPlace;

  void look_again();

  // The rest need the lock.
  void follow_settings();
  void count_environments();
  void add_environment(const LivingHolding& holding);
  void enter(QuotaPlace& place, const Identity& caller);
  void require_room_to_run(const QuotaPlace& place);
  void require_room_to_wait(const QuotaPlace& place) const;
  void hand_out();
  QuotaPlace* next_to_run() const;
  static QuotaAccount* obstacle_of(const QuotaPlace& place);
  static bool comes_before(const QuotaPlace& one, const QuotaPlace& other);
  void turn_away_misfits();
  void move(QuotaPlace& place, QuotaPlace::State state);
  void release(QuotaPlace& place);

  const Sources sources_;
  const std::size_t capacity_;
  mutable std::mutex mutex_;
  QuotaAccounts accounts_;
  std::vector<QuotaPlace*> waiting_;
  LivingHoldings stored_;
  LivingHoldings in_creation_;
  Instant looked_at_;
};

}  // namespace provost
