#include "api/e2b/sandbox_filter.h"

#include <algorithm>

#include "base/http/url.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost::e2b {
namespace {

// It is a query of its own, in which the clients encode each key and value once more.
std::map<std::string, std::string> read_metadata(const std::string& text) {
  std::map<std::string, std::string> metadata;
  for (const auto& [key, value] : http::parse_target("/?" + text).query) {
    const auto whole = [](const std::string& part) {
      return join(http::parse_target("/x" + part).segments, "/").substr(1);
    };
    metadata[whole(key)] = whole(value);
  }
  return metadata;
}

Time read_zoned_time(const std::string& text) {
  constexpr std::size_t zone_size = 6;  // as in +02:00
  std::optional<Time> time = parse_time(text);
  if (!time && text.size() > zone_size) {
    const std::string zone = text.substr(text.size() - zone_size);
    const std::optional<int> hours = parse_number<int>(zone.substr(1, 2));
    const std::optional<int> minutes = parse_number<int>(zone.substr(4));
    const std::optional<Time> local = parse_time(text.substr(0, text.size() - zone_size) + "Z");
    if (local && hours && minutes && (zone[0] == '+' || zone[0] == '-')) {
      time = *local + std::chrono::minutes(((*hours * 60) + *minutes) * (zone[0] == '+' ? -1 : 1));
    }
  }
  if (!time) {
    refuse_input("`startedAfter` must be an RFC 3339 time");
  }
  return *time;
}

}  // namespace

SandboxFilter::SandboxFilter(const rest::Query& query)
    : metadata_(read_metadata(query.text("metadata").value_or(""))),
      states_(split(join(query.texts("state"), ","), ',')),
      template_id_(query.text("template")) {
  for (const std::string& state : states_) {
    if (state != "running" && state != "paused") {
      refuse_input("`state` must be running or paused");
    }
  }
  if (const std::optional<std::string> time = query.text("startedAfter")) {
    started_after_ = read_zoned_time(*time);
  }
}

bool SandboxFilter::passes(const Sandbox& sandbox) const {
  const SandboxRecord& record = *sandbox.record;
  const std::string state = sandbox.is_paused() ? "paused" : "running";
  return (states_.empty() || std::ranges::count(states_, state) > 0) &&
         std::ranges::includes(record.metadata, metadata_) &&
         (!template_id_ || *template_id_ == record.template_id) &&
         (!started_after_ || record.started_at >= *started_after_);
}

}  // namespace provost::e2b
