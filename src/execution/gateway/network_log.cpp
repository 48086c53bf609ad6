#include "execution/gateway/network_log.h"

#include "base/text.h"
#include "control/secrets/redaction/redactor.h"

namespace provost {
namespace {

constexpr std::size_t longest_text = 512;

std::string kind_of(const NetworkEvent& event) {
  return join(std::vector{event.host, std::to_string(event.port), event.method.value_or(""),
                          event.path.value_or(""), event.rule, event.policy_version, event.reason,
                          join(event.secrets, " "), std::to_string(event.check.value_or(0)),
                          event.package ? event.package->content_hash : "",
                          std::string(event.allowed ? "allowed" : "denied"),
                          std::string(event.only_reads && event.method ? "reads" : "")},
              "\n");
}

}  // namespace

std::size_t NetworkLog::record(NetworkEvent event) {
  for (std::string* text : {&event.host, &event.reason, &event.hint}) {
    *text = clean(*text);
  }
  for (std::optional<std::string>* text : {&event.method, &event.path}) {
    *text = *text ? std::optional(clean(**text)) : std::nullopt;
  }
  if (event.package) {
    for (std::string* text :
         {&event.package->name, &event.package->version, &event.package->origin}) {
      *text = clean(*text);
    }
  }
  const std::scoped_lock lock(mutex_);
  const auto is_new = [&] { return !event.package && !places_.contains(kind_of(event)); };
  if (events_.size() - packages_ >= most_with_paths && event.path && is_new()) {
    event.path = "/" + std::string(omitted_text);
  }
  if (events_.size() - packages_ >= most_events && is_new()) {
    event = {.host = std::string(omitted_text),
             .allowed = event.allowed,
             .rule = "builtin.record-full",
             .policy_version = event.policy_version,
             .reason = "the record of this operation's network events is full",
             .check = event.check};
  }
  const auto [entry, is_first] = places_.emplace(kind_of(event), events_.size());
  if (!is_first) {
    NetworkEvent& known = events_[entry->second];
    ++known.count;
    known.only_reads = known.only_reads && event.only_reads;
    return entry->second;
  }
  event.first_at = now();
  packages_ += event.package ? 1 : 0;
  events_.push_back(std::move(event));
  if (journal_) {
    journal_(events_.back());
  }
  return entry->second;
}

void NetworkLog::amend(std::size_t place, const NetworkEvent& outcome) {
  const std::string reason = clean(outcome.reason);
  const std::scoped_lock lock(mutex_);
  NetworkEvent& event = events_.at(place);
  event.bytes_sent += outcome.bytes_sent;
  event.bytes_received += outcome.bytes_received;
  event.intercepted = event.intercepted || outcome.intercepted;
  if (outcome.only_reads && ++reading_connections_[place] == event.count) {
    event.only_reads = true;
  }
  event.address = event.address ? event.address : outcome.address;
  event.reason = event.reason.empty() ? reason : event.reason;
}

NetworkRecorder::Amendment NetworkLog::note(NetworkEvent event) {
  return [this, place = record(std::move(event))](const NetworkEvent& outcome) {
    amend(place, outcome);
  };
}

bool NetworkLog::is_full() const {
  const std::scoped_lock lock(mutex_);
  return events_.size() - packages_ >= most_events || packages_ >= most_packages;
}

std::vector<NetworkEvent> NetworkLog::events() const {
  const std::scoped_lock lock(mutex_);
  return events_;
}

std::uint64_t NetworkLog::denials() const {
  const std::scoped_lock lock(mutex_);
  std::uint64_t count = 0;
  for (const NetworkEvent& event : events_) {
    count += event.allowed ? 0 : event.count;
  }
  return count;
}

void NetworkLog::restore(std::vector<NetworkEvent> events) {
  const std::scoped_lock lock(mutex_);
  events_ = std::move(events);
  for (std::size_t place = 0; place < events_.size(); ++place) {
    places_.emplace(kind_of(events_[place]), place);
    packages_ += events_[place].package ? 1 : 0;
  }
}

std::string NetworkLog::clean(const std::string& text) const {
  return text.empty() ? text : abbreviate(printable(redact(secrets_(), text)), longest_text);
}

}  // namespace provost
