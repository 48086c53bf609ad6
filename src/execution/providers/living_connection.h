// To a guest that runs many commands at once and outlives the daemon, on any provider.
//
// The StreamWatcher's thread sorts what arrives by channel. Each command's own thread takes it from
// there, so a consumer that blocks holds up only its command. All methods are as LivingEnvironment
// describes them, and throw GuestLost once the guest has gone.
#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>

#include "execution/providers/guest_stream.h"
#include "execution/providers/stream_watcher.h"

namespace provost {

class CommandExchange;

class LivingConnection {
 public:
  // Returns when the guest has greeted. The watcher holds it too, until close() or its loss.
  static std::shared_ptr<LivingConnection> open(GuestStream stream, StreamWatcher& watcher);

  explicit LivingConnection(GuestStream stream) : stream_(std::move(stream)) {}

  CommandEnd run(const Command& command, const CommandLinks& links,
                 std::span<const Descriptor> cgroup_files);

  bool is_alive() const { return is_alive_; }
  bool is_busy() const { return is_busy_ && is_alive_; }
  bool is_frozen() const { return is_frozen_; }
  void on_change(std::function<void()> listener);

  // These do nothing once the guest has gone.
  void set_egress(std::shared_ptr<Egress> egress);
  void set_expiry(std::optional<Time> expires_at);
  void forget(const std::string& command_id);

  void freeze();
  void thaw();
  Descriptor connect(std::uint16_t port);

  // The guest goes on without a daemon, and all that waits for it throws Detached.
  void close();

 private:
  struct Message {
    GuestFrame type;
    std::string payload;
    Descriptor socket;
  };
  class Channel;

  void await_greeting();
  bool read() noexcept;
  void sort(const Frame& frame);
  void pass_outward(const Frame& frame);
  void deliver(const Frame& frame, Descriptor socket);
  void announce_change();
  void end_with(const std::exception_ptr& reason);

  void send(std::string_view frame, std::span<const Descriptor> descriptors = {});
  void tell(GuestFrame type, std::string_view payload, std::uint32_t channel = 0);
  Message ask(GuestFrame type, std::string_view payload = {});
  CommandEnd follow(CommandExchange& exchange, Channel& channel);

  GuestStream stream_;
  std::mutex sending_;
  std::atomic<bool> is_alive_ = true;
  std::atomic<bool> is_busy_ = false;
  std::atomic<bool> is_frozen_ = false;
  std::atomic<std::uint64_t> thaws_ = 0;
  std::atomic<std::int64_t> refusals_allowed_ = most_refusals_reported;

  std::mutex mutex_;
  std::exception_ptr end_;  // why the stream can be used no more
  std::map<std::uint32_t, Channel*> channels_;
  std::uint32_t last_channel_ = 0;
  std::shared_ptr<Egress> egress_;

  std::recursive_mutex listening_;  // held during a call, so that none outlasts close()
  std::function<void()> listener_;
};

}  // namespace provost
