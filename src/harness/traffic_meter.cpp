#include "harness/traffic_meter.h"

#include "contract/network_event.h"
#include "control/policy/destination_rules.h"

namespace provost {
namespace {

constexpr std::size_t most_metered_hosts = 100;

}  // namespace

void TrafficMeter::note(const Place& place, const NetworkEvent& event) {
  const std::scoped_lock lock(mutex_);
  MeteredTraffic& traffic = traffic_[place];
  if (!event.allowed) {
    const bool fits =
        traffic.blocked.size() < most_metered_hosts || traffic.blocked.contains(event.host);
    ++traffic.blocked[fits ? event.host : ""];
  } else if (event.rule == open_network_rule && !event.method) {
    ++traffic.unexpected;
  }
  traffic.packages += event.package ? 1 : 0;
  traffic.bytes += static_cast<std::int64_t>(event.bytes_sent + event.bytes_received);
}

void TrafficMeter::note_bytes(const Place& place, std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  traffic_[place].bytes += static_cast<std::int64_t>(bytes);
}

std::map<TrafficMeter::Place, MeteredTraffic> TrafficMeter::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(traffic_, {});
}

}  // namespace provost
