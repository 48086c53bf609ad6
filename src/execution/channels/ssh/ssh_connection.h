// A connection to an SSH server that has proven a pinned key. It reads no config, known_hosts or
// key of the daemon's user, asks no agent, and never blocks beyond its errand.
#pragma once

#include <libssh/libssh.h>

#include <functional>
#include <memory>
#include <string>

#include "execution/channels/errand.h"
#include "execution/channels/ssh/pinned_keys.h"
#include "execution/channels/ssh/user_certificate.h"

namespace provost {

struct LibsshFree {
  void operator()(ssh_session session) const { ssh_free(session); }
  void operator()(ssh_channel channel) const { ssh_channel_free(channel); }
  void operator()(ssh_key key) const { ssh_key_free(key); }
};

// Whatever waits throws GivenUp.
class SshConnection {
 public:
  SshConnection(const http::HostPort& address, const PinnedKeys& pinned, Errand& errand);

  void log_in_with_key(const std::string& user, const Secret& private_key);
  // With a key that exists only for this connection.
  void log_in_with_certificate(const SshKey& authority, const CertificateTerms& terms);

  ssh_session get() const { return session_.get(); }
  const Errand& errand() const { return errand_; }
  std::string last_error() const;

  // Repeats one of libssh's calls while it returns `again`, and gives its last result.
  int complete(const std::function<int()>& step, int again = SSH_AGAIN) const;

 private:
  void set(ssh_options_e option, const void* value) const;
  void check_host_key(const PinnedKeys& pinned) const;
  void log_in(const std::string& user, ssh_key key, const std::string& what) const;

  const Errand& errand_;
  std::string name_;
  std::unique_ptr<ssh_session_struct, LibsshFree> session_;
};

}  // namespace provost
