#include "harness/approvals/announcer.h"

#include "base/encoding.h"
#include "base/ids.h"
#include "base/log.h"
#include "execution/gateway/fetching.h"
#include "execution/gateway/gateway.h"

namespace provost {
namespace {

// With pauses that double up to an hour, these take about a day.
constexpr std::int64_t most_deliveries = 35;
// Longer than a request can take, so that none is sent twice at once.
constexpr Duration time_of_delivery = std::chrono::minutes(2);

struct Announcement {
  std::string event_id;
  Time due_at;
  std::int64_t attempts = 0;
  std::string body;
};

std::optional<Announcement> first_due(Reader& reader, const std::string& tenant) {
  std::optional<Announcement> first;
  reader.for_each(
      "SELECT event_id, due_at, attempts, body FROM announcements WHERE tenant = $1 "
      "ORDER BY due_at, event_id LIMIT 1",
      {tenant}, [&](const Row& row) {
        first = {std::string(row.text(0)), parse_time(row.text(1)).value_or(Time()), row.integer(2),
                 std::string(row.text(3))};
      });
  return first;
}

void postpone(Transaction& transaction, const Announcement& event, Duration time) {
  transaction.execute("UPDATE announcements SET due_at = $2, attempts = $3 WHERE event_id = $1",
                      {event.event_id, format_time(now() + time), event.attempts + 1});
}

FetchRequest signed_request(const Announcement& event, std::string url, const SigningKey& key) {
  const std::string seconds =
      std::to_string(std::chrono::floor<std::chrono::seconds>(now()).time_since_epoch().count());
  const std::string signature = key.sign(event.event_id + "." + seconds + "." + event.body);
  return {"POST",
          std::move(url),
          {{"Content-Type", std::string(http::json_type)},
           {"Webhook-Id", event.event_id},
           {"Webhook-Timestamp", seconds},
           {"Webhook-Signature", "v1a," + to_base64(signature)},
           {"Provost-Key-Id", key.public_key().id()}},
          event.body,
          true};
}

}  // namespace

Announcer::Announcer(Services& services)
    : services_(services), allowance_(std::make_unique<Allowance>(NetworkPolicy())) {}

Announcer::~Announcer() {
  stop();
}

void Announcer::look_again() {
  services_.database.read().for_each(
      "SELECT DISTINCT tenant FROM announcements", Parameters(),
      [&](const Row& row) { alarms_.set(std::string(row.text(0)), now()); });
}

// Another replica may be delivering one just now.
void Announcer::start() {
  if (!services_.replicas.is_shared() &&
      services_.database.read().find_integer("SELECT 1 FROM announcements LIMIT 1")) {
    Transaction transaction = services_.database.begin(Durability::deferred);
    transaction.execute("UPDATE announcements SET due_at = $1", {format_time(now())});
    transaction.commit();
  }
  look_again();
  alarms_.start([this](const std::string& tenant) {
    while (!allowance_->is_over() && deliver_next(tenant)) {
    }
  });
}

void Announcer::stop() {
  allowance_->revoke();
  alarms_.stop();
}

void Announcer::announce(Transaction& transaction, const std::string& tenant, std::string_view type,
                         json::value data) {
  if (services_.policy.edition()->rules.approvals.of(tenant).webhook.empty()) {
    return;
  }
  const std::string time = format_time(now());
  const json::object event{
      {"type", type}, {"timestamp", time}, {"tenant", tenant}, {"data", std::move(data)}};
  transaction.execute(
      "INSERT INTO announcements (tenant, event_id, due_at, attempts, body) "
      "VALUES ($1, $2, $3, 0, $4)",
      {tenant, new_id("evt"), time, json::serialize(event)});
  alarms_.set(tenant, now());
}

// It begins as a writer, and so waits for the transaction that has set the alarm.
bool Announcer::deliver_next(const std::string& tenant) {
  std::optional<Announcement> event;
  {
    Transaction transaction = services_.database.begin(Durability::deferred);
    event = first_due(transaction, tenant);
    if (!event || event->due_at > now()) {
      if (event) {
        alarms_.set(tenant, event->due_at);
      }
      return false;
    }
    postpone(transaction, *event, time_of_delivery);
    transaction.commit();
  }
  const std::string url = services_.policy.edition()->rules.approvals.of(tenant).webhook;
  bool is_over = url.empty();
  try {
    Leash leash(*allowance_);
    is_over = is_over || fetch(signed_request(*event, url, services_.receipt_key),
                               services_.gateway.facilities(), leash)
                                     .status /
                                 100 ==
                             2;
  } catch (const Error& error) {
    log_line("cannot deliver " + event->event_id + " to the webhook of " + tenant + ": " +
             error.what());
  }
  Transaction transaction = services_.database.begin(Durability::deferred);
  if (is_over || event->attempts + 1 >= most_deliveries) {
    transaction.execute("DELETE FROM announcements WHERE event_id = $1", {event->event_id});
  } else {
    postpone(
        transaction, *event,
        std::chrono::seconds(std::min<std::int64_t>(std::int64_t{1} << event->attempts, 3600)));
  }
  transaction.commit();
  return true;
}

}  // namespace provost
