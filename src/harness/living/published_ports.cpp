#include "harness/living/published_ports.h"

#include <algorithm>

#include "contract/port_request.h"
#include "control/environments/transitions.h"
#include "harness/living/living_parts.h"

namespace provost {
namespace {

PortTarget target_for(const std::weak_ptr<Resident>& known, std::uint16_t port) {
  const auto connect = [known, port] {
    const std::shared_ptr<Resident> resident = known.lock();
    const std::shared_ptr<LivingSandbox> sandbox = resident ? resident->sandbox() : nullptr;
    if (!sandbox || !is_running(*resident->record())) {
      throw Error(ErrorKind::unavailable, "the environment is not running");
    }
    return sandbox->environment().connect(port);
  };
  const auto on_use = [known] {
    if (const std::shared_ptr<Resident> resident = known.lock()) {
      resident->touch();
    }
  };
  return {connect, on_use};
}

}  // namespace

void publish_ports(LivingParts& parts, const Turn& turn, const std::vector<std::string>& publish,
                   const std::function<void()>& meanwhile) {
  const std::vector<PublishedPort> before = turn->record()->ports;
  std::vector<PublishedPort> ports;
  std::map<std::uint16_t, PortRelay::Listener> listeners;
  for (const std::string& text : publish) {
    const PortRequest request = parse_port_request(text);
    const auto known = std::ranges::find(before, request.port, &PublishedPort::port);
    if (known != before.end() &&
        (request.host_port == 0 || request.host_port == known->host_port)) {
      ports.push_back(*known);
      continue;
    }
    const PortRelay::Listener& listener = listeners[request.port] =
        parts.ports.listen(request.host_port, target_for(turn.resident(), request.port));
    const std::uint16_t host_port = PortRelay::number_of(listener);
    ports.push_back({request.port, host_port, "http://127.0.0.1:" + std::to_string(host_port)});
  }
  if (meanwhile) {
    meanwhile();
  }
  turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
    record.terms.publish = publish;
    record.ports = ports;
  });
  for (const PublishedPort& port : ports) {
    listeners.insert(turn->listeners.extract(port.port));
  }
  turn->listeners = std::move(listeners);
}

void restore_ports(LivingParts& parts, const Turn& turn) {
  const std::shared_ptr<const EnvironmentRecord> stored = turn->record();
  for (const PublishedPort& port : stored->ports) {
    try {
      turn->listeners[port.port] =
          parts.ports.listen(port.host_port, target_for(turn.resident(), port.port));
    } catch (const Error& error) {
      turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
        record.problem = "its port " + std::to_string(port.port) +
                         " is no longer published: " + error.what() +
                         "; `provost env update --publish` publishes it again";
        std::erase_if(record.ports, [&](const auto& other) { return other.port == port.port; });
        std::erase_if(record.terms.publish, [&](const std::string& text) {
          return parse_port_request(text).port == port.port;
        });
      });
    }
  }
}

}  // namespace provost
