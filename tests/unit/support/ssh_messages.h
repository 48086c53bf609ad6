// What an SSH server and a client of the agent send, and a credential for the agent to hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "execution/gateway/broker/broker.h"
#include "execution/gateway/ssh/ssh_key.h"
#include "execution/gateway/ssh/ssh_wire.h"

namespace provost {

// The first of the published test keys in RFC 8032 section 7.1.
inline constexpr std::string_view rfc_8032_key =
    "-----BEGIN PRIVATE KEY-----\n"
    "MC4CAQAwBQYDK2VwBCIEIJ1hsZ3v/VpguoRK9JLsLMREScVpezJpGXA7rAMcrn9g\n"
    "-----END PRIVATE KEY-----\n";

class FixedCredential : public Credential {
 public:
  FixedCredential(std::string name, std::string text, SecretBinding binding)
      : current(Secret(std::move(text))),
        record_{.name = std::move(name), .binding = std::move(binding)} {}

  const SecretRecord& record() const override { return record_; }
  const std::string& placeholder() const override { return record_.name; }
  std::optional<Secret> value() override { return current; }

  std::optional<Secret> current;

 private:
  SecretRecord record_;
};

inline std::string ssh_packet(char type, const std::string& contents) {
  return ssh_strings({std::string{4, type} + contents + "pads"});
}

inline std::string ssh_greeting() {
  return "SSH-2.0-mock\r\n" + ssh_packet(20, "algorithms");
}

inline std::string sign_request(std::string_view key, std::string_view data,
                                std::uint32_t flags = 0) {
  return ssh_strings({"\x0d" + ssh_strings({key, data}) + ssh_number(flags)});
}

struct MockSession {
  MockSession(const SshKey& host, std::string session_id)
      : id(std::move(session_id)),
        host_key(host.public_blob()),
        signature(host.sign(host.strongest_algorithm(), id)) {}

  std::string server_bytes() const {
    return ssh_greeting() + ssh_packet(31, ssh_strings({host_key, "share", signature}));
  }

  std::string bind(bool forwarding = false) const {
    return ssh_strings({"\x1b" +
                        ssh_strings({"session-bind@openssh.com", host_key, id, signature}) +
                        static_cast<char>(forwarding)});
  }

  std::string log_in(std::string_view key, std::string_view algorithm = "ssh-ed25519") const {
    return ssh_strings({id}) + "\x32" +
           ssh_strings({"git", "ssh-connection", "publickey-hostbound-v00@openssh.com"}) + "\x01" +
           ssh_strings({algorithm, key, host_key});
  }

  std::string id;
  std::string host_key;
  std::string signature;
};

}  // namespace provost
