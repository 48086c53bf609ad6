// Shows the SSH agent what the server says, before the client can ask for a signature.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "execution/gateway/ssh/ssh_agent.h"
#include "execution/gateway/wire.h"

namespace provost {

class WatchedWire final : public Wire {
 public:
  WatchedWire(Wire& below, SshAgent::ServerWatcher watcher)
      : below_(below), watcher_(std::move(watcher)) {}

  std::size_t send(std::string_view bytes) override { return below_.send(bytes); }
  void end_sending() override { below_.end_sending(); }
  int descriptor() const override { return below_.descriptor(); }

 private:
  std::optional<std::size_t> receive_new(std::span<char> buffer) override {
    const std::optional<std::size_t> count = below_.receive(buffer);
    if (watcher_ && count.value_or(0) > 0 && !watcher_({buffer.data(), *count})) {
      watcher_ = nullptr;
    }
    return count;
  }

  Wire& below_;
  SshAgent::ServerWatcher watcher_;
};

}  // namespace provost
