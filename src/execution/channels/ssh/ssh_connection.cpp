#include "execution/channels/ssh/ssh_connection.h"

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"
#include "execution/channels/waiting.h"

namespace provost {
namespace {

using LibsshKey = std::unique_ptr<ssh_key_struct, LibsshFree>;

// libssh keeps only the low 16 bits of a descriptor that it is given.
constexpr int highest_libssh_descriptor = 0xffff;

// Takes the key from a call that gives it through its last argument.
LibsshKey key_from(const auto& call, const std::string& action) {
  ssh_key key = nullptr;
  if (call(&key) != SSH_OK) {
    throw Error("cannot " + action);
  }
  return LibsshKey(key);
}

std::string take_text(char* text) {
  std::string copy = text == nullptr ? "" : text;
  ssh_string_free_char(text);
  return copy;
}

std::string public_blob_of(ssh_key key) {
  char* text = nullptr;
  ssh_pki_export_pubkey_base64(key, &text);
  return from_base64(take_text(text)).value_or("");
}

// As `ssh-keygen -l` shows it.
std::string fingerprint_of(ssh_key key) {
  unsigned char* hash = nullptr;
  std::size_t size = 0;
  ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size);
  std::string text = take_text(ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size));
  ssh_clean_pubkey_hash(&hash);
  return text;
}

}  // namespace

SshConnection::SshConnection(const http::HostPort& address, const PinnedKeys& pinned,
                             Errand& errand)
    : errand_(errand), name_(address.text()), session_(ssh_new()) {
  if (!session_) {
    throw Error("cannot start an SSH session");
  }
  const bool reads_config = false;
  set(SSH_OPTIONS_PROCESS_CONFIG, &reads_config);
  for (const auto file :
       {SSH_OPTIONS_SSH_DIR, SSH_OPTIONS_KNOWNHOSTS, SSH_OPTIONS_GLOBAL_KNOWNHOSTS}) {
    set(file, "/dev/null");
  }
  // libssh wants both, and uses neither.
  set(SSH_OPTIONS_HOST, "unused");
  set(SSH_OPTIONS_USER, "unused");
  set(SSH_OPTIONS_HOSTKEYS, pinned.algorithms().c_str());
  ssh_set_blocking(get(), 0);

  Descriptor socket = errand.dial(address);
  const socket_t number = socket.get();
  if (number > highest_libssh_descriptor) {
    throw Error(ErrorKind::unavailable, "the daemon has too many open files for SSH");
  }
  set(SSH_OPTIONS_FD, &number);
  socket.release();  // the session closes it, once ssh_connect has been called
  if (complete([&] { return ssh_connect(get()); }) != SSH_OK) {
    const std::string reason = last_error();
    if (reason.find("server host key algo") != std::string::npos) {
      throw Error("the host key of " + name_ + " is not pinned: it has no key of a pinned type");
    }
    throw Error("cannot start SSH with " + name_ + ": " + reason);
  }
  check_host_key(pinned);
}

void SshConnection::set(ssh_options_e option, const void* value) const {
  if (ssh_options_set(get(), option, value) != SSH_OK) {
    throw Error("cannot set up SSH: " + last_error());
  }
}

std::string SshConnection::last_error() const {
  const std::string text(trim(errand_.masked(ssh_get_error(get()))));
  return text.empty() ? "the connection was closed" : abbreviate(text, 300);
}

int SshConnection::complete(const std::function<int()>& step, int again) const {
  int result = step();
  while (result == again) {
    give_up_if_due(errand_);
    const bool has_output = (ssh_get_poll_flags(get()) & SSH_WRITE_PENDING) != 0;
    wait_a_spell(ssh_get_fd(get()), has_output ? POLLIN | POLLOUT : POLLIN);
    result = step();
  }
  return result;
}

void SshConnection::check_host_key(const PinnedKeys& pinned) const {
  const LibsshKey key = key_from([&](ssh_key* got) { return ssh_get_server_publickey(get(), got); },
                                 "read the host key of " + name_);
  if (!pinned.has(public_blob_of(key.get()))) {
    throw Error("the host key of " + name_ + " is not pinned: it shows " +
                ssh_key_type_to_char(ssh_key_type(key.get())) + " " + fingerprint_of(key.get()) +
                ". If that key is the host's own, add it to `host_keys`");
  }
}

void SshConnection::log_in_with_key(const std::string& user, const Secret& private_key) {
  const auto import = [&](ssh_key* key) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a Secret ends with a NUL
    return ssh_pki_import_privkey_base64(private_key.reveal().data(), "", nullptr, nullptr, key);
  };
  log_in(user, key_from(import, "read the private key").get(), "key");
}

void SshConnection::log_in_with_certificate(const SshKey& authority,
                                            const CertificateTerms& terms) {
  const LibsshKey key = key_from(
      [](ssh_key* made) { return ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, made); }, "make a key");
  const std::string text =
      to_base64(issue_user_certificate(authority, public_blob_of(key.get()), terms));
  const auto import = [&](ssh_key* read) {
    return ssh_pki_import_cert_base64(text.c_str(), SSH_KEYTYPE_ED25519_CERT01, read);
  };
  if (ssh_pki_copy_cert_to_privkey(key_from(import, "read the new certificate").get(), key.get()) !=
      SSH_OK) {
    throw Error("cannot use the new certificate");
  }
  log_in(terms.principal, key.get(), "certificate");
}

void SshConnection::log_in(const std::string& user, ssh_key key, const std::string& what) const {
  // By the time of this answer the server has said which RSA signatures it takes.
  int result = SSH_AUTH_ERROR;
  if (complete([&] { return ssh_service_request(get(), "ssh-userauth"); }) == SSH_OK) {
    result =
        complete([&] { return ssh_userauth_publickey(get(), user.c_str(), key); }, SSH_AUTH_AGAIN);
  }
  if (result == SSH_AUTH_DENIED || result == SSH_AUTH_PARTIAL) {
    throw Error(name_ + " does not let " + in_backticks(user) + " in with the " + what +
                (result == SSH_AUTH_PARTIAL ? " alone" : ""));
  }
  if (result != SSH_AUTH_SUCCESS) {
    throw Error("cannot log in to " + name_ + ": " + last_error());
  }
}

}  // namespace provost
