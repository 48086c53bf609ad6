#include "insight/metrics/telemetry.h"

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "execution/gateway/fetching.h"
#include "insight/metrics/otlp.h"

namespace provost::metrics {
namespace {

// Older events are only being counted, as after an upgrade.
constexpr Duration oldest_news = std::chrono::hours(1);
constexpr std::size_t most_waiting_bytes = 16 * mebibyte;
constexpr Duration patience_with_collector = std::chrono::seconds(5);
constexpr Duration pause_before_sending_again = std::chrono::seconds(2);

void log_event(const std::string& tenant, const AuditEvent& event) {
  json::object members{{"time", format_time(event.time)},
                       {"event", event.name},
                       {"tenant", tenant},
                       {"audit_sequence", event.sequence}};
  for (const char* key : {"operation_id", "run_id", "environment_id", "approval_id", "incident_id",
                          "subject", "state", "verdict"}) {
    if (const std::string text = event.text(key); !text.empty()) {
      members[key] = text;
    }
  }
  if (event.name.starts_with("operation.")) {
    members["trace_id"] = trace_id_of(tenant, event.text("run_id"));
    members["span_id"] = span_id_of(tenant, event.text("operation_id"));
  }
  log_members(members);
}

http::Fields fields_for_collector(const std::string& file) {
  http::Fields fields{{"Content-Type", std::string(http::json_type)}};
  const std::string text = file.empty() ? "" : read_file(file, 16 * kibibyte);
  for (const std::string& line : split(without_bom(text), '\n')) {
    const std::size_t colon = line.find(':');
    if (colon != std::string::npos) {
      fields.push_back(
          {std::string(trim(line.substr(0, colon))), std::string(trim(line.substr(colon + 1)))});
    } else if (!trim(line).empty()) {
      throw Error(file + " has a line that is not NAME: VALUE");
    }
  }
  return fields;
}

}  // namespace

Telemetry::Telemetry(Facilities& facilities, SettingsSource settings)
    : facilities_(facilities),
      settings_(std::move(settings)),
      sender_([this](const std::stop_token& stop) { send_regularly(stop); }) {}

bool Telemetry::is_on() const {
  const auto settings = settings_();
  return settings->log_format == LogFormat::json || !settings->traces_url.empty();
}

void Telemetry::tell(const std::string& tenant, const std::vector<AuditEvent>& events,
                     const std::vector<std::shared_ptr<const Operation>>& ended) {
  const auto settings = settings_();
  const Time oldest = now() - oldest_news;
  for (const AuditEvent& event : events) {
    if (settings->log_format == LogFormat::json && event.time > oldest) {
      log_event(tenant, event);
    }
  }
  if (settings->traces_url.empty() || ended.empty() || events.back().time < oldest) {
    return;
  }
  json::array spans;
  for (const auto& operation : ended) {
    std::ranges::move(spans_of(*operation), std::back_inserter(spans));
  }
  std::string request = export_request(std::move(spans));
  const std::scoped_lock lock(mutex_);
  if (waiting_bytes_ < most_waiting_bytes) {
    waiting_bytes_ += request.size();
    requests_.push_back(std::move(request));
    arrived_.notify_one();
  }
}

// After a stop, it goes on for as long as one request may take, and only while they succeed.
void Telemetry::send_regularly(const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  std::unique_lock lock(mutex_);
  Clock::time_point deadline = Clock::time_point::max();
  while (arrived_.wait(lock, stop, [&] { return !requests_.empty(); }) && Clock::now() < deadline) {
    const std::string request = requests_.front();
    lock.unlock();
    const bool is_done = send(request);
    lock.lock();
    if (is_done) {
      waiting_bytes_ -= request.size();
      requests_.pop_front();
    } else {
      arrived_.wait_for(lock, stop, pause_before_sending_again, [] { return false; });
    }
    if (stop.stop_requested()) {
      deadline =
          std::min(deadline, Clock::now() + (is_done ? patience_with_collector : Duration()));
    }
  }
}

bool Telemetry::send(const std::string& request) {
  const auto settings = settings_();
  std::string problem;
  bool is_done = true;
  try {
    if (!settings->traces_url.empty()) {
      Allowance allowance{NetworkPolicy()};
      allowance.expire_at(instant_in(patience_with_collector));
      Leash leash(allowance);
      const int status = fetch({"POST", settings->traces_url,
                                fields_for_collector(settings->traces_headers_file), request, true},
                               facilities_, leash)
                             .status;
      problem = status / 100 == 2 ? "" : "the collector answered " + std::to_string(status);
      is_done = status != 429 && status != 502 && status != 503 && status != 504;
    }
  } catch (const std::exception& error) {
    problem = error.what();
    is_done = false;
  }
  if (!problem.empty() && problem != problem_) {
    log_line("cannot send traces: " + problem);
  }
  problem_ = problem;
  return is_done;
}

}  // namespace provost::metrics
