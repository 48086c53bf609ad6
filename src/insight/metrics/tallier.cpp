#include "insight/metrics/tallier.h"

#include <condition_variable>

#include "base/log.h"
#include "contract/fleet.h"
#include "control/environments/description.h"
#include "harness/harness.h"
#include "harness/living/environments.h"
#include "harness/services.h"
#include "insight/metrics/bookings.h"
#include "insight/metrics/counting.h"
#include "insight/metrics/telemetry.h"

namespace provost::metrics {
namespace {

// Counting many at once costs least. Logs and traces should not wait that long.
constexpr Duration usual_pause = std::chrono::seconds(10);
constexpr Duration pause_with_telemetry = std::chrono::milliseconds(500);
// While it is far behind, as after an upgrade, it takes turns with the real work.
constexpr Duration longest_turn = std::chrono::milliseconds(200);
constexpr Duration pause_while_behind = std::chrono::milliseconds(20);
constexpr Duration patience_of_readers = std::chrono::seconds(5);
constexpr int most_attempts = 3;

constexpr Duration pause_between_sweeps = std::chrono::minutes(10);
// Up to this many environments are counted afresh for each reading, and more once a minute.
constexpr std::size_t environments_at_once = 100;

}  // namespace

Tallier::Tallier(Services& services, Harness& harness, Telemetry& telemetry)
    : services_(services),
      harness_(harness),
      telemetry_(telemetry),
      thread_([this](const std::stop_token& stop) { count_regularly(stop); }) {}

void Tallier::catch_up() {
  const std::scoped_lock lock(mutex_);
  count_events(Clock::now() + patience_of_readers);
  count_traffic();
  count_environments();
  count_warm_pools();
}

void Tallier::shut_down() noexcept {
  thread_ = {};
  try {
    const std::scoped_lock lock(mutex_);
    if (telemetry_.is_on()) {
      count_events(Clock::now() + longest_turn);
    }
    count_traffic();
    count_warm_pools();
  } catch (const std::exception& error) {
    log_line(std::string("cannot count the last events: ") + error.what());
  }
}

bool Tallier::count_events(Clock::time_point deadline) {
  std::vector<FeedCursor> cursors = [&] {
    Snapshot snapshot = services_.database.read();
    return feed_cursors(snapshot);
  }();
  bool is_behind = true;
  // By turns, so that one tenant's backlog holds up no other.
  for (bool is_first = true; is_behind && (is_first || Clock::now() < deadline); is_first = false) {
    is_behind = false;
    for (FeedCursor& cursor : cursors) {
      if (cursor.sequence < cursor.head && !count_next_events(cursor)) {
        Snapshot snapshot = services_.database.read();
        const std::vector<FeedCursor> stored = feed_cursors(snapshot);
        const auto own = std::ranges::find(stored, cursor.tenant, &FeedCursor::tenant);
        cursor = own == stored.end() ? FeedCursor() : *own;
      }
      is_behind = is_behind || cursor.sequence < cursor.head;
    }
  }
  return !is_behind;
}

// False if another replica has counted them meanwhile.
bool Tallier::count_next_events(FeedCursor& cursor) {
  const std::int64_t from = cursor.sequence;
  const std::vector<AuditEvent> events = [&] {
    Snapshot snapshot = services_.database.read();
    return read_feed(snapshot, cursor);
  }();
  // One record that cannot be read must not stop all counting for ever.
  const bool keeps_failing = ++failures_[cursor.tenant] > most_attempts;
  Bookings bookings(services_, cursor.tenant,
                    keeps_failing ? Unreadable::pass_over : Unreadable::fail);
  bookings.add(events);
  failures_.erase(cursor.tenant);
  {
    Transaction transaction = services_.database.begin(Durability::deferred);
    if (!store_cursor(transaction, from, cursor)) {
      return false;
    }
    book(transaction, cursor.tenant, bookings.all());
    transaction.commit();
  }
  telemetry_.tell(cursor.tenant, events, bookings.ended());
  return true;
}

void Tallier::count_traffic() {
  if (services_.traffic == nullptr) {
    return;
  }
  std::map<std::string, Bookings> by_tenant;
  for (const auto& [place, traffic] : services_.traffic->take()) {
    by_tenant.try_emplace(place.first, services_, place.first)
        .first->second.add(place.second, traffic);
  }
  for (const auto& [tenant, bookings] : by_tenant) {
    Transaction transaction = services_.database.begin(Durability::deferred);
    book(transaction, tenant, bookings.all());
    transaction.commit();
  }
}

// The time of a living one passes without events, and so does a failure to destroy another.
void Tallier::count_environments() {
  if (Clock::now() < next_sweep_) {
    return;
  }
  std::map<std::string, std::vector<EnvironmentRecord>> by_tenant;
  std::size_t count = 0;
  for (EnvironmentRecord& record : services_.environments.not_destroyed()) {
    if (record.purpose == Purpose::living ? !record.is_gone() : is_left_behind(record)) {
      by_tenant[record.tenant].push_back(std::move(record));
      ++count;
    }
  }
  for (const auto& [tenant, records] : by_tenant) {
    for (std::size_t first = 0; first < records.size(); first += environments_at_once) {
      Bookings bookings(services_, tenant);
      for (const EnvironmentRecord& record : std::span(records).subspan(
               first, std::min(environments_at_once, records.size() - first))) {
        bookings.add(harness_.environments().show(owner_of(record), record.environment_id));
      }
      Transaction transaction = services_.database.begin(Durability::deferred);
      book(transaction, tenant, bookings.all());
      transaction.commit();
    }
  }
  next_sweep_ = Clock::now() + std::chrono::minutes(count > environments_at_once ? 1 : 0);
}

// The pools are the operator's, so they count for the owner's tenant.
void Tallier::count_warm_pools() {
  if (services_.fleet == nullptr) {
    return;
  }
  std::map<std::string, WarmPoolStatus> present;
  Figures figures;
  for (const ProviderDescriptor& provider : services_.fleet->descriptors()) {
    WarmPoolStatus& sum = present[provider.name];
    for (const WarmPoolStatus& pool : provider.warm_pools) {
      sum.claims += pool.claims;
      sum.misses += pool.misses;
      sum.idle_time += pool.idle_time;
    }
    const WarmPoolStatus& counted = counted_pools_[provider.name];
    figures.add(figure::warm_claims, static_cast<std::int64_t>(sum.claims - counted.claims));
    figures.add(figure::warm_misses, static_cast<std::int64_t>(sum.misses - counted.misses));
    figures.add(use_of_warm_machines(provider.name, sum.idle_time - counted.idle_time));
  }
  if (!figures.empty()) {
    const Time minute = std::chrono::floor<std::chrono::minutes>(now());
    Transaction transaction = services_.database.begin(Durability::deferred);
    book(transaction, Identity::owner().tenant,
         {{"warm:" + format_time(minute), Booking::Mode::add, minute, {}, std::move(figures)}});
    transaction.commit();
  }
  counted_pools_ = std::move(present);
}

void Tallier::count_regularly(const std::stop_token& stop) {
  std::mutex sleeping;
  std::condition_variable_any stopped;
  std::unique_lock waiting(sleeping);
  Clock::time_point counted = Clock::now();
  Clock::time_point metered = counted;
  Clock::time_point swept = counted;
  bool is_behind = false;
  while (!stopped.wait_for(waiting, stop, is_behind ? pause_while_behind : pause_with_telemetry,
                           [&] { return stop.stop_requested(); })) {
    if (!is_behind && !telemetry_.is_on() && Clock::now() < counted + usual_pause) {
      continue;
    }
    counted = Clock::now();
    try {
      const std::scoped_lock lock(mutex_);
      is_behind = !count_events(counted + longest_turn);
      if (counted >= metered + usual_pause) {
        metered = counted;
        count_traffic();
      }
      if (counted > swept + pause_between_sweeps) {
        swept = counted;
        count_environments();
        count_warm_pools();
      }
    } catch (const std::exception& error) {
      is_behind = false;
      log_line(std::string("cannot count the latest events yet: ") + error.what());
      stopped.wait_for(waiting, stop, usual_pause, [] { return false; });
    }
  }
}

}  // namespace provost::metrics
