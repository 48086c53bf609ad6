#include "execution/gateway/ssh/keyring.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "execution/gateway/ssh/key_files.h"
#include "execution/gateway/ssh/ssh_key.h"
#include "execution/gateway/ssh/ssh_wire.h"

namespace provost {
namespace {

constexpr std::size_t most_exchanges = 1024;
// A session id is a hash, at most SHA-512.
constexpr std::size_t longest_session_id = 64;

constexpr std::uint8_t userauth_request = 50;
constexpr std::uint32_t rsa_sha256_flag = 2;
constexpr std::uint32_t rsa_sha512_flag = 4;

void refuse_unless(bool holds, const char* reason) {
  if (!holds) {
    throw Error(ErrorKind::forbidden, reason);
  }
}

std::string hash_of(std::string_view host_key, std::string_view signature) {
  return sha256(ssh_strings({host_key, signature}));
}

// RFC 4252 section 7, or OpenSSH's form that ends with the host key. Returns the algorithm.
std::string_view read_log_in(std::string_view data, const SshSession& session,
                             std::string_view public_blob) {
  constexpr const char* no_log_in = "the data is not this key's log-in to the bound session";
  SshReader request(data);
  refuse_unless(data.starts_with(ssh_strings({session.id})), no_log_in);
  request.string();
  refuse_unless(request.byte() == userauth_request, no_log_in);
  request.string();  // the user
  refuse_unless(request.string() == "ssh-connection", no_log_in);
  const std::string_view method = request.string();
  const bool names_host = method == "publickey-hostbound-v00@openssh.com";
  refuse_unless((names_host || method == "publickey") && request.byte() == 1, no_log_in);
  const std::string_view algorithm = request.string();
  refuse_unless(request.string() == public_blob, no_log_in);
  refuse_unless(!names_host || request.string() == session.host_key, no_log_in);
  refuse_unless(request.at_end(), no_log_in);
  return algorithm;
}

std::uint32_t flags_for(std::string_view algorithm) {
  if (algorithm == "rsa-sha2-256") {
    return rsa_sha256_flag;
  }
  return algorithm == "rsa-sha2-512" ? rsa_sha512_flag : 0;
}

}  // namespace

Keyring::Key::Key(std::unique_ptr<Credential> credential) : credential_(std::move(credential)) {
  try {
    load();
  } catch (const Error& error) {
    const ErrorKind kind = error.kind() == ErrorKind::forbidden ? ErrorKind::invalid : error.kind();
    throw Error(kind, "cannot use the secret " + name() + " as an SSH key: " + error.what());
  }
}

void Keyring::Key::load() {
  const SecretBinding& binding = credential_->record().binding;
  hosts_ = parse_network_rules(binding.hosts, DefaultPorts::any);
  // The agent cannot see which repository or command a session is for.
  std::erase_if(hosts_, [](const NetworkRule& rule) { return rule.is_for_requests(); });
  refuse_unless(!hosts_.empty(), "it needs a --host without methods or a path");
  host_keys_ = read_host_keys(binding.known_hosts);
  refuse_unless(
      binding.known_hosts.empty() || !host_keys_.empty(),
      "its --known-hosts trusts no host key; give lines as `ssh-keyscan HOST` prints them");

  const auto value = credential_->value();
  refuse_unless(value.has_value(), "it has expired or been removed");
  const SshKey key = read_private_key(value->reveal());
  public_blob_ = key.public_blob();
  refuse_unless(key.verifies(key.sign(key.strongest_algorithm(), name()), name()),
                "its private and public parts do not belong together");
}

bool Keyring::Key::is_for(const Host& host, std::uint16_t port) const {
  return std::ranges::any_of(hosts_, [&](const auto& rule) { return rule.matches(host, port); });
}

const Sighting* Keyring::Key::own_sighting(const SshSession& session) const {
  const auto found = std::ranges::find_if(session.sightings, [&](const Sighting& sighting) {
    return is_for(sighting.host, sighting.port);
  });
  return found == session.sightings.end() ? nullptr : &*found;
}

void Keyring::Key::check_host(const SshSession& session) const {
  const Sighting* const sighting = own_sighting(session);
  refuse_unless(sighting != nullptr, not_the_keys_host);
  if (host_keys_.empty()) {
    refuse_unless(!sighting->followed_other_text,
                  "the server sent other text before its SSH version, so it is trusted only if the "
                  "secret has --known-hosts");
  } else {
    refuse_unless(host_keys_.contains(session.plain_host_key),
                  "the server's host key is not in the secret's known hosts");
  }
}

std::string Keyring::Key::sign_log_in(const SshSession& session, std::string_view data,
                                      std::uint32_t flags) const {
  check_host(session);
  const std::string_view algorithm = read_log_in(data, session, public_blob_);
  refuse_unless(algorithm != "ssh-rsa",
                "the log-in needs SHA-1; the server must offer rsa-sha2-256");
  refuse_unless(flags == flags_for(algorithm),
                "the request's flags are not those of its algorithm");
  const auto value = credential_->value();
  refuse_unless(value.has_value(), "the secret has expired, or been removed or set again");
  const SshKey key = read_private_key(value->reveal());
  refuse_unless(key.public_blob() == public_blob_, "the secret now holds another key");
  return key.sign(algorithm, data);
}

Keyring::Keyring(std::vector<std::unique_ptr<Credential>> credentials) {
  for (auto& credential : credentials) {
    keys_.emplace_back(std::move(credential));
  }
}

void Keyring::remember(const Host& host, std::uint16_t port, const KeyExchangeReply& reply) {
  Exchange exchange{hash_of(reply.host_key, reply.signature),
                    {host, port, reply.followed_other_text}};
  const std::scoped_lock lock(mutex_);
  if (exchanges_.size() == most_exchanges) {
    exchanges_.pop_front();
  }
  exchanges_.push_back(std::move(exchange));
}

SshSession Keyring::prove(std::string_view host_key, std::string_view session_id,
                          std::string_view signature) const {
  refuse_unless(!session_id.empty() && session_id.size() <= longest_session_id,
                "the session id is not a hash");
  const SshKey key = SshKey::from_public_blob(host_key);
  refuse_unless(key.verifies(signature, session_id),
                "the host's signature of the session id is wrong, or made with SHA-1");
  SshSession session{std::string(session_id), std::string(host_key), key.public_blob(), {}};
  const std::string hash = hash_of(host_key, signature);
  const std::scoped_lock lock(mutex_);
  for (const Exchange& exchange : exchanges_) {
    if (exchange.hash == hash) {
      session.sightings.push_back(exchange.sighting);
    }
  }
  return session;
}

}  // namespace provost
