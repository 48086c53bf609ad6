#include "control/policy/ticket_checker.h"

#include <utility>

#include "control/policy/revocations.h"
#include "control/policy/ticket_format.h"

namespace provost {
namespace {

// So that a clock which is set back a little does not void fresh tickets.
constexpr std::int64_t clock_leeway_seconds = 5;

std::string format_seconds(std::int64_t seconds) {
  return format_time(Time(std::chrono::seconds(seconds)));
}

std::optional<TicketRefusal> check_holder(const TicketClaims& claims, const Identity& caller,
                                          const std::string& operation_id) {
  if (claims.tenant != caller.tenant) {
    return TicketRefusal{TicketFault::wrong_tenant, "it was issued to another tenant"};
  }
  if (claims.subject != caller.subject()) {
    return TicketRefusal{TicketFault::wrong_subject, "it was issued to another subject"};
  }
  if (claims.operation_id != operation_id) {
    return TicketRefusal{TicketFault::wrong_operation,
                         "it is for the operation " + claims.operation_id};
  }
  return std::nullopt;
}

std::optional<TicketRefusal> check_period(const TicketClaims& claims, Time at) {
  const std::int64_t seconds = seconds_since_1970(at);
  if (seconds + clock_leeway_seconds < claims.issued_at) {
    return TicketRefusal{TicketFault::not_yet_valid,
                         "it is good from " + format_seconds(claims.issued_at)};
  }
  if (seconds >= claims.expires_at) {
    return TicketRefusal{TicketFault::expired,
                         "it was good until " + format_seconds(claims.expires_at)};
  }
  return std::nullopt;
}

std::optional<TicketRefusal> check_action(const TicketClaims& claims,
                                          const Resolution& resolution) {
  if (claims.target != resolution.target) {
    return TicketRefusal{TicketFault::wrong_target, "it is for another target"};
  }
  if (claims.scope != scope_claim(resolution.scope)) {
    return TicketRefusal{TicketFault::wrong_scope, "it grants another scope than the one needed"};
  }
  if (claims.fingerprint != resolution.fingerprint) {
    return TicketRefusal{TicketFault::wrong_fingerprint,
                         "the proposal, or what its names stand for, is not the one it was for"};
  }
  return std::nullopt;
}

}  // namespace

std::string TicketRefusal::message() const {
  return "the ticket was refused (" + std::string(name_of(fault)) + "): " + detail;
}

TicketChecker::TicketChecker(std::vector<PublicKey> keys, std::string audience,
                             const Revocations& revocations)
    : keys_(std::move(keys)), audience_(std::move(audience)), revocations_(revocations) {}

TicketCheck TicketChecker::check(std::string_view ticket, const Identity& caller,
                                 const std::string& operation_id, const Resolution& resolution,
                                 Time at) const {
  std::variant<TicketClaims, TicketRefusal> opened = read(ticket);
  if (const auto* refusal = std::get_if<TicketRefusal>(&opened)) {
    return *refusal;
  }
  auto& claims = std::get<TicketClaims>(opened);
  if (claims.audience != audience_) {
    return TicketRefusal{TicketFault::wrong_audience, "it is for another installation"};
  }
  for (const std::optional<TicketRefusal>& refusal :
       {check_holder(claims, caller, operation_id), check_period(claims, at),
        check_action(claims, resolution)}) {
    if (refusal) {
      return *refusal;
    }
  }
  if (revocations_.is_revoked(claims.tenant, claims.nonce)) {
    return TicketRefusal{TicketFault::revoked, "it has been revoked"};
  }
  return CheckedTicket(std::move(claims));
}

TicketCheck TicketChecker::check_dispatched(std::string_view ticket, const Identity& caller,
                                            const std::string& operation_id) const {
  std::variant<TicketClaims, TicketRefusal> opened = read(ticket);
  if (const auto* refusal = std::get_if<TicketRefusal>(&opened)) {
    return *refusal;
  }
  auto& claims = std::get<TicketClaims>(opened);
  if (const std::optional<TicketRefusal> refusal = check_holder(claims, caller, operation_id)) {
    return *refusal;
  }
  return CheckedTicket(std::move(claims));
}

std::variant<TicketClaims, TicketRefusal> TicketChecker::read(std::string_view ticket) const {
  constexpr std::size_t most_remembered = 1024;
  std::unique_lock lock(mutex_);
  if (const auto found = opened_.find(ticket); found != opened_.end()) {
    return std::move(opened_.extract(found).mapped());
  }
  lock.unlock();
  std::variant<TicketClaims, TicketRefusal> opened = open_ticket(ticket, keys_);
  if (const auto* claims = std::get_if<TicketClaims>(&opened)) {
    lock.lock();
    if (opened_.size() == most_remembered) {
      opened_.clear();
    }
    opened_.emplace(ticket, *claims);
  }
  return opened;
}

}  // namespace provost
