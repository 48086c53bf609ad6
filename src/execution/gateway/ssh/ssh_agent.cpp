#include "execution/gateway/ssh/ssh_agent.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "execution/gateway/ssh/key_exchange.h"
#include "execution/gateway/ssh/keyring.h"
#include "execution/gateway/ssh/ssh_wire.h"

namespace provost {
namespace {

using OnSigning = std::function<void(const SshSigning&)>;

// As in OpenSSH's agent.
constexpr std::size_t longest_message = 256 * kibibyte;

// From draft-miller-ssh-agent.
enum class Message : std::uint8_t {
  failure = 5,
  success = 6,
  request_identities = 11,
  identities_answer = 12,
  sign_request = 13,
  sign_response = 14,
  extension = 27,
};

std::string message(Message type, std::string_view contents = {}) {
  return std::string(1, static_cast<char>(type)).append(contents);
}

// One client's connection, which is bound to one session at most.
class AgentClient {
 public:
  AgentClient(const Keyring& keyring, const OnSigning& on_signing)
      : keyring_(&keyring), on_signing_(&on_signing) {}

  std::string operator()(std::string_view bytes) {
    unread_ += bytes;
    std::string_view rest = unread_;
    std::string replies;
    while (rest.size() >= 4) {
      const std::size_t size = SshReader(rest).number();
      if (size == 0 || size > longest_message) {
        throw Error(ErrorKind::invalid, "a message to the SSH agent is empty or over 256 KiB");
      }
      if (rest.size() - 4 < size) {
        break;
      }
      replies += ssh_strings({answer(SshReader(rest.substr(4, size)))});
      rest.remove_prefix(4 + size);
    }
    unread_.erase(0, unread_.size() - rest.size());
    return replies;
  }

 private:
  std::string answer(SshReader request) {
    switch (static_cast<Message>(request.byte())) {
      case Message::request_identities:
        return list_keys();
      case Message::sign_request:
        return sign(request);
      case Message::extension:
        return extend(request);
      default:
        return refuse(nullptr, "the agent's keys cannot be added to, removed or locked");
    }
  }

  std::string list_keys() const {
    std::size_t count = 0;
    std::string list;
    for (const Keyring::Key& key : keyring_->keys()) {
      if (!tried_to_bind_ || is_for_session(key)) {
        ++count;
        list += ssh_strings({key.public_blob(), key.name()});
      }
    }
    // The client will ask for no signature, and the failed log-in would have no explanation.
    if (count == 0) {
      for (const Keyring::Key& key : keyring_->keys()) {
        report(&key, session_ ? not_the_keys_host : why_unbound_);
      }
    }
    return message(Message::identities_answer, ssh_number(count) + list);
  }

  std::string sign(SshReader request) const {
    const Keyring::Key* key = nullptr;
    std::string signature;
    try {
      key = find_key(request.string());
      const std::string_view data = request.string();
      const std::uint32_t flags = request.number();
      request.expect_end();
      if (key == nullptr || !session_) {
        throw Error(ErrorKind::forbidden, key == nullptr ? "there is no such key" : why_unbound_);
      }
      signature = key->sign_log_in(*session_, data, flags);
    } catch (const Error& error) {
      return refuse(key, error.what());
    }
    report(key, "");
    return message(Message::sign_response, ssh_strings({signature}));
  }

  // Several secrets may hold one key, each for other hosts.
  const Keyring::Key* find_key(std::string_view public_blob) const {
    const Keyring::Key* found = nullptr;
    for (const Keyring::Key& key : keyring_->keys()) {
      if (key.public_blob() == public_blob && (found == nullptr || !is_for_session(*found))) {
        found = &key;
      }
    }
    return found;
  }

  bool is_for_session(const Keyring::Key& key) const {
    return session_ && key.own_sighting(*session_) != nullptr;
  }

  std::string extend(SshReader request) {
    try {
      if (request.string() != "session-bind@openssh.com") {
        return message(Message::failure);
      }
      bind(request);
    } catch (const Error& error) {
      // OpenSSH's client goes on after a failed bind, also to forward the agent.
      session_.reset();
      why_unbound_ = error.what();
      return refuse(nullptr, why_unbound_);
    }
    return message(Message::success);
  }

  // OpenSSH's PROTOCOL.agent has the layout.
  void bind(SshReader request) {
    if (std::exchange(tried_to_bind_, true)) {
      throw Error(ErrorKind::forbidden, "a connection to the agent can be bound only once");
    }
    const std::string_view host_key = request.string();
    const std::string_view session_id = request.string();
    const std::string_view signature = request.string();
    if (request.byte() != 0) {
      throw Error(ErrorKind::forbidden, "the agent cannot be forwarded");
    }
    request.expect_end();
    session_ = keyring_->prove(host_key, session_id, signature);
  }

  std::string refuse(const Keyring::Key* key, const std::string& reason) const {
    report(key, reason);
    return message(Message::failure);
  }

  void report(const Keyring::Key* key, const std::string& refusal) const {
    SshSigning signing{.refusal = refusal};
    if (key != nullptr) {
      signing.key_name = key->name();
      if (const Sighting* sighting = session_ ? key->own_sighting(*session_) : nullptr) {
        signing.host = sighting->host;
        signing.port = sighting->port;
      }
    }
    if (*on_signing_) {
      (*on_signing_)(signing);
    }
  }

  const Keyring* keyring_;
  const OnSigning* on_signing_;
  std::string unread_;
  bool tried_to_bind_ = false;
  std::optional<SshSession> session_;
  std::string why_unbound_ =
      "the agent signs only log-ins, for a client that names its session as OpenSSH does since 8.9";
};

}  // namespace

class SshAgent::State {
 public:
  Keyring keyring;
  OnSigning on_signing;
};

SshAgent::SshAgent(std::vector<std::unique_ptr<Credential>> keys, OnSigning on_signing)
    : state_(new State{Keyring(std::move(keys)), std::move(on_signing)}) {}

SshAgent::~SshAgent() = default;

SshAgent::ServerWatcher SshAgent::watch(const Host& host, std::uint16_t port) {
  Keyring* const keyring = &state_->keyring;
  if (std::ranges::none_of(keyring->keys(), [&](auto& key) { return key.is_for(host, port); })) {
    return {};
  }
  return [keyring, host, port,
          reader = std::optional(KeyExchangeReader())](std::string_view bytes) mutable {
    if (reader && !reader->feed(bytes)) {
      if (reader->reply()) {
        keyring->remember(host, port, *reader->reply());
      }
      reader.reset();
    }
    return reader.has_value();
  };
}

SshAgent::Conversation SshAgent::converse() {
  return AgentClient(state_->keyring, state_->on_signing);
}

}  // namespace provost
