// The input is tried as a server's bytes, a client's, data to sign, a host's proof and a key file.
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "base/encoding.h"
#include "base/error.h"
#include "execution/gateway/ssh/key_files.h"
#include "execution/gateway/ssh/ssh_agent.h"
#include "support/ssh_messages.h"

namespace provost {
namespace {

bool is_accepted(const auto& call) {
  try {
    call();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid) {
      std::abort();
    }
    return false;
  }
}

void try_as_files(std::string_view input) {
  read_host_keys(input);
  const std::string header =
      std::string("openssh-key-v1\0", 15) + ssh_strings({"none", "none", ""}) + ssh_number(1);
  is_accepted([&] {
    read_private_key("-----BEGIN OPENSSH PRIVATE KEY-----\n" +
                     to_base64(header + std::string(input)) +
                     "\n-----END OPENSSH PRIVATE KEY-----");
  });
  is_accepted([&] {
    SshReader fields(input);
    SshKey::from_private_fields(fields);
  });
}

void try_on_agent(std::string_view input) {
  static const SshKey key = read_private_key(rfc_8032_key);
  static const MockSession session(key, "an id that the fuzzer can find");
  static bool has_signed = false;
  static SshAgent agent(
      [] {
        std::vector<std::unique_ptr<Credential>> keys;
        keys.push_back(std::make_unique<FixedCredential>("KEY", std::string(rfc_8032_key),
                                                         SecretBinding{.hosts = {"git.test"}}));
        return keys;
      }(),
      [](const SshSigning& signing) { has_signed = signing.refusal.empty(); });
  const Host host = *Host::parse("git.test");
  const auto watcher = agent.watch(host, 22);
  watcher(input.substr(0, input.size() / 2));
  watcher(input.substr(input.size() / 2));
  is_accepted([&] { agent.converse()(input); });
  is_accepted([&] {
    agent.converse()(
        ssh_strings({"\x1b" + ssh_strings({"session-bind@openssh.com"}) + std::string(input)}));
  });

  agent.watch(host, 22)(session.server_bytes());
  const auto conversation = agent.converse();
  conversation(session.bind());
  has_signed = false;
  is_accepted([&] { conversation(sign_request(key.public_blob(), input)); });
  if (has_signed && !input.starts_with(ssh_strings({session.id}) + "\x32")) {
    std::abort();
  }
}

}  // namespace
}  // namespace provost

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  provost::try_as_files(input);
  provost::try_on_agent(input);
  return 0;
}
