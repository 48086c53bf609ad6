// The keys of one SSH agent, and what decides whether one of them signs. Safe to use from many
// threads.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "contract/network_rule.h"
#include "execution/gateway/broker/broker.h"
#include "execution/gateway/ssh/key_exchange.h"

namespace provost {

// A connection on which the gateway saw a key exchange.
struct Sighting {
  Host host;
  std::uint16_t port = 0;
  bool followed_other_text = false;
};

// A session whose id the holder of `host_key` has signed.
struct SshSession {
  std::string id;
  std::string host_key;        // as the server sent it, perhaps in a certificate
  std::string plain_host_key;  // as known_hosts has it
  // Where that very signature was seen. Anyone can present a public key, and several hosts may
  // share the private one, but the signature belongs to one session.
  std::vector<Sighting> sightings;
};

class Keyring {
 public:
  // It keeps no private key: the credential is asked for that at each signing.
  class Key {
   public:
    // Throws `invalid`, naming the secret.
    explicit Key(std::unique_ptr<Credential> credential);

    const std::string& name() const { return credential_->record().name; }
    const std::string& public_blob() const { return public_blob_; }

    bool is_for(const Host& host, std::uint16_t port) const;
    // Null if the session is with none of the key's hosts.
    const Sighting* own_sighting(const SshSession& session) const;

    // Returns the signature blob, or throws the reason for refusing.
    std::string sign_log_in(const SshSession& session, std::string_view data,
                            std::uint32_t flags) const;

   private:
    void load();
    void check_host(const SshSession& session) const;

    std::unique_ptr<Credential> credential_;
    std::string public_blob_;
    std::vector<NetworkRule> hosts_;
    std::set<std::string> host_keys_;
  };

  explicit Keyring(std::vector<std::unique_ptr<Credential>> credentials);

  const std::vector<Key>& keys() const { return keys_; }

  // Only the latest 1024 are remembered.
  void remember(const Host& host, std::uint16_t port, const KeyExchangeReply& reply);
  // Throws unless `signature` is the host key's, of the session id.
  SshSession prove(std::string_view host_key, std::string_view session_id,
                   std::string_view signature) const;

 private:
  struct Exchange {
    std::string hash;
    Sighting sighting;
  };

  std::vector<Key> keys_;
  mutable std::mutex mutex_;
  std::deque<Exchange> exchanges_;
};

inline constexpr const char* not_the_keys_host = "the session is with none of the key's hosts";

}  // namespace provost
