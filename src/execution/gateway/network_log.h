// One operation's network events. Alike ones are counted together. Safe to use from many threads.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "contract/network_event.h"
#include "control/secrets/redaction/secret_patterns.h"

namespace provost {

// Stands for the paths that no longer fit into the log, or for the end of a long one.
inline constexpr std::string_view omitted_text = "…";

// Where a session's events go.
class NetworkRecorder {
 public:
  // Adds to an event how its connection went.
  using Amendment = std::function<void(const NetworkEvent& outcome)>;

  virtual ~NetworkRecorder() = default;

  virtual Amendment note(NetworkEvent event) = 0;
  // If so, new connections are refused.
  virtual bool is_full() const = 0;
};

class NetworkLog final : public NetworkRecorder {
 public:
  // From this many events on, requests are counted without their paths.
  static constexpr std::size_t most_with_paths = 2000;
  // From this many on, the gateway refuses new connections rather than leave one unrecorded.
  static constexpr std::size_t most_events = 5000;
  // The events of packages are counted apart from those, and always kept whole.
  static constexpr std::size_t most_packages = 20'000;

  // `journal` is told of each event that is the first of its kind.
  explicit NetworkLog(std::function<SharedPatterns()> secrets,
                      std::function<void(const NetworkEvent&)> journal = {})
      : secrets_(std::move(secrets)), journal_(std::move(journal)) {}

  // Returns the event's place, for amend().
  std::size_t record(NetworkEvent event);
  // Adds how a connection went. A failure is kept unless an earlier one of its kind is.
  void amend(std::size_t place, const NetworkEvent& outcome);

  Amendment note(NetworkEvent event) override;
  bool is_full() const override;
  std::vector<NetworkEvent> events() const;
  std::uint64_t denials() const;

  // For an empty log: the events that an earlier daemon journalled.
  void restore(std::vector<NetworkEvent> events);

 private:
  std::string clean(const std::string& text) const;

  std::function<SharedPatterns()> secrets_;
  std::function<void(const NetworkEvent&)> journal_;
  mutable std::mutex mutex_;
  std::vector<NetworkEvent> events_;
  std::size_t packages_ = 0;  // among the events
  std::map<std::string, std::size_t> places_;
  std::map<std::size_t, std::uint64_t> reading_connections_;  // by place, of those that have ended
};

}  // namespace provost
