#include "execution/gateway/ssh/key_files.h"

#include <algorithm>
#include <memory>
#include <optional>

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"
#include "control/secrets/secret.h"

namespace provost {
namespace {

constexpr std::string_view openssh_begin = "-----BEGIN OPENSSH PRIVATE KEY-----";
constexpr std::string_view openssh_end = "-----END OPENSSH PRIVATE KEY-----";
constexpr std::string_view openssh_magic{"openssh-key-v1\0", 15};

[[noreturn]] void refuse(const std::string& reason) {
  throw Error(ErrorKind::invalid, reason);
}

[[noreturn]] void refuse_encrypted() {
  refuse("the key has a passphrase; take it off a copy with `ssh-keygen -p -N '' -f COPY`");
}

bool is_blank(char byte) {
  return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

Secret decode_openssh(std::string_view text) {
  const std::size_t end = text.find(openssh_end);
  if (end == std::string_view::npos) {
    refuse("the key's last line is missing");
  }
  std::string joined(text.substr(0, end));
  std::erase_if(joined, is_blank);
  auto bytes = from_base64(Secret(std::move(joined)).reveal());
  if (!bytes || !bytes->starts_with(openssh_magic)) {
    refuse("the key is damaged");
  }
  return Secret(std::move(*bytes));
}

// OpenSSH's PROTOCOL.key has the layout.
SshKey read_openssh(std::string_view after_first_line) {
  const Secret bytes = decode_openssh(after_first_line);
  SshReader file(bytes.reveal().substr(openssh_magic.size()));
  if (file.string() != "none") {
    refuse_encrypted();
  }
  file.string();  // the key derivation function
  file.string();  // and its options
  if (file.number() != 1) {
    refuse("the file must hold exactly one key");
  }
  const std::string_view public_blob = file.string();
  // From the public part, so that an error about the type cannot quote private bytes.
  const SshKey public_key = SshKey::from_public_blob(public_blob);
  SshReader fields(file.string());
  const std::uint32_t check = fields.number();
  if (fields.number() != check || SshReader(fields).string() != SshReader(public_blob).string()) {
    refuse("the key is damaged");
  }
  SshKey key = SshKey::from_private_fields(fields);
  if (key.public_blob() != public_key.public_blob()) {
    refuse("the key is damaged");
  }
  return key;
}

SshKey read_pem(std::string_view text) {
  const std::unique_ptr<BIO, int (*)(BIO*)> source(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  // Without a callback OpenSSL would ask for a passphrase on the daemon's terminal.
  const auto note_encrypted = [](char* /*passphrase*/, int /*size*/, int /*writing*/, void* flag) {
    *static_cast<bool*>(flag) = true;
    return -1;
  };
  bool encrypted = false;
  EVP_PKEY* const key =
      source ? PEM_read_bio_PrivateKey(source.get(), nullptr, note_encrypted, &encrypted) : nullptr;
  ERR_clear_error();
  if (key != nullptr) {
    return SshKey(key);
  }
  if (encrypted) {
    refuse_encrypted();
  }
  refuse("it is no private key in OpenSSH's format or in PEM; give the file without `.pub`");
}

// The key is the field that follows its own type.
std::optional<std::string> key_in_line(std::string line) {
  std::ranges::replace_if(line, is_blank, ' ');
  std::string_view type;
  const auto fields = split(line, ' ');
  for (const std::string& field : fields) {
    auto blob = from_base64(field);
    if (blob && !type.empty() && blob->starts_with(ssh_strings({type}))) {
      return blob;
    }
    type = field;
  }
  return std::nullopt;
}

}  // namespace

SshKey read_private_key(std::string_view text) {
  const std::size_t begin = text.find(openssh_begin);
  return begin == std::string_view::npos ? read_pem(text)
                                         : read_openssh(text.substr(begin + openssh_begin.size()));
}

std::set<std::string> read_host_keys(std::string_view known_hosts) {
  std::set<std::string> trusted;
  std::set<std::string> revoked;
  for (const std::string& untrimmed : split(without_bom(known_hosts), '\n')) {
    const std::string_view line = trim(untrimmed);
    auto key = key_in_line(std::string(line));
    if (key && line.starts_with("@revoked")) {
      revoked.insert(std::move(*key));
    } else if (key && !line.starts_with('@') && !line.starts_with('#')) {
      trusted.insert(std::move(*key));
    }
  }
  std::erase_if(trusted, [&](const std::string& key) { return revoked.contains(key); });
  return trusted;
}

}  // namespace provost
