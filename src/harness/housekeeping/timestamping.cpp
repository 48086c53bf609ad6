#include "harness/housekeeping/timestamping.h"

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "base/codec.h"
#include "base/log.h"
#include "base/text.h"
#include "execution/gateway/fetching.h"
#include "execution/gateway/gateway.h"
#include "harness/services.h"

namespace provost {
namespace {

// A daemon may not live for a whole interval, so its first stamps come sooner.
constexpr Duration pause_before_first_stamps = std::chrono::minutes(1);
// So that changed settings take effect.
constexpr Duration longest_sleep_between_stamps = std::chrono::seconds(1);
constexpr Duration patience_with_authority = std::chrono::seconds(20);

AuditTimestamp ask_authority(Gateway& gateway, const AuditHead& head,
                             const TimestampSettings& settings, const std::stop_token& stop) {
  const TimestampRoots roots(settings.ca_file);
  const TimestampRequest request(head.sequence, head.hash);
  Allowance allowance{NetworkPolicy()};
  allowance.expire_at(instant_in(patience_with_authority));
  const std::stop_callback cut(stop, [&] { allowance.revoke(); });
  Leash leash(allowance);
  const Fetched reply = fetch({.method = "POST",
                               .url = settings.authority,
                               .fields = {{"Content-Type", "application/timestamp-query"}},
                               .body = request.encode(),
                               .is_operators = true},
                              gateway.facilities(), leash);
  if (reply.status != 200) {
    throw Error("it answered with HTTP status " + std::to_string(reply.status));
  }
  return request.accept(reply.body, roots);
}

}  // namespace

Timestamping::Timestamping(Services& services, std::function<TimestampSettings()> settings)
    : services_(services),
      settings_(std::move(settings)),
      stamper_([this](const std::stop_token& stop) { stamp_regularly(stop); }) {}

AuditTimestamp Timestamping::stamp_now(const Identity& caller,
                                       const std::optional<std::string>& tenant) {
  const std::string named = tenant.value_or(caller.tenant);
  if (caller.role != Role::owner && (caller.role != Role::admin || named != caller.tenant)) {
    throw Error(ErrorKind::forbidden,
                "only the owner, and an admin of its own tenant, may time-stamp an audit log");
  }
  services_.refresh_policy();
  const TimestampSettings settings = settings_();
  if (settings.authority.empty()) {
    throw Error(ErrorKind::unsupported,
                "no authority is set; give `audit.timestamp_authority` and "
                "`audit.timestamp_ca_file` in config.yaml");
  }
  const std::vector<AuditHead> heads = services_.audit.signed_heads();
  const auto head = std::ranges::find(heads, named, &AuditHead::tenant);
  if (head == heads.end()) {
    throw Error(ErrorKind::conflict,
                "the audit log of " + in_backticks(named, 140) + " has no signed head to stamp");
  }
  return stamp(*head, settings, stamper_.get_stop_token());
}

AuditTimestamp Timestamping::stamp(const AuditHead& head, const TimestampSettings& settings,
                                   const std::stop_token& stop) {
  AuditTimestamp stamp;
  try {
    stamp = ask_authority(services_.gateway, head, settings, stop);
  } catch (const Error& error) {
    throw Error(ErrorKind::unavailable,
                std::string("the time-stamping authority gave no stamp: ") + error.what());
  }
  Transaction transaction = services_.database.begin();
  services_.lease.check(transaction);
  const AuditHead after = services_.audit.append_canonical(
      transaction, head.tenant, std::string(audit_timestamp_event), canonical_json(to_json(stamp)));
  if (after.sequence - head.sequence > farthest_stamped_record) {
    throw Error(ErrorKind::unavailable, "the log has grown too far while the authority was asked");
  }
  transaction.commit();
  return stamp;
}

// A stamp's own record does not count, or the log would grow for ever.
bool Timestamping::has_moved(const AuditHead& head) const {
  const std::optional<std::string> last = services_.database.read().find_text(
      "SELECT payload FROM audit_records WHERE tenant = $1 AND sequence = $2 AND event = $3",
      {head.tenant, head.sequence, audit_timestamp_event});
  return !last ||
         from_json_text<AuditTimestamp>(*last, "a time stamp").sequence != head.sequence - 1;
}

void Timestamping::stamp_moved_heads(const TimestampSettings& settings,
                                     const std::stop_token& stop) {
  for (const AuditHead& head : services_.audit.signed_heads()) {
    try {
      if (!stop.stop_requested() && has_moved(head)) {
        stamp(head, settings, stop);
      }
    } catch (const Error& error) {
      log_line("cannot time-stamp the audit log of " + head.tenant + ": " + error.what());
    }
  }
}

void Timestamping::stamp_regularly(const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  Clock::time_point last = Clock::now();
  for (bool is_first = true; !stop.stop_requested();) {
    const TimestampSettings settings = settings_();
    const Duration interval =
        is_first ? std::min(settings.interval, pause_before_first_stamps) : settings.interval;
    const Duration waited = std::chrono::duration_cast<Duration>(Clock::now() - last);
    if (settings.authority.empty() || waited < interval) {
      stopped.wait_for(lock, stop, longest_sleep_between_stamps, [] { return false; });
      continue;
    }
    try {
      stamp_moved_heads(settings, stop);
    } catch (const std::exception& error) {
      log_line(std::string("cannot time-stamp the audit logs: ") + error.what());
    }
    is_first = false;
    last = Clock::now();
  }
}

}  // namespace provost
