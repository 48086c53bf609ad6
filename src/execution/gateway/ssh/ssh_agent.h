// An SSH agent for one operation. It signs nothing but log-ins, and only for a session with one of
// the key's own hosts. It does no I/O.
//
// A client proves whom it is talking to with the extension session-bind@openssh.com. The host key
// and signature in that proof must be those that the gateway has seen the key's own host send, and,
// if the secret has `known_hosts`, the host key one of those.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contract/network_rule.h"
#include "execution/gateway/broker/broker.h"

namespace provost {

struct SshSigning {
  std::string key_name;      // empty if a refused request was for no key of the agent
  std::optional<Host> host;  // absent if the session is with none of the key's hosts
  std::uint16_t port = 0;
  std::string refusal;  // empty if it signed
};

// Safe to use from many threads.
class SshAgent {
 public:
  // Is given what a server sends, from the first byte and before the client gets it. Returns false
  // when it needs no more.
  using ServerWatcher = std::function<bool(std::string_view bytes)>;
  // Is given what a client of the agent sends, however it is split, and returns the replies.
  // Throws if the client should be dropped.
  using Conversation = std::function<std::string(std::string_view bytes)>;

  // Throws `invalid`, naming the secret, for a value that is no usable private key.
  SshAgent(std::vector<std::unique_ptr<Credential>> keys,
           std::function<void(const SshSigning&)> on_signing);
  ~SshAgent();

  // Empty if no key is for this destination. Neither result may outlive the agent.
  ServerWatcher watch(const Host& host, std::uint16_t port);
  Conversation converse();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace provost
