#include "execution/channels/ssh/ssh_channel.h"

#include "base/error.h"
#include "base/text.h"
#include "execution/channels/sample_address.h"
#include "execution/channels/ssh/command_line.h"
#include "execution/channels/ssh/pinned_keys.h"
#include "execution/channels/ssh/remote_command.h"
#include "execution/channels/ssh/ssh_connection.h"
#include "execution/channels/ssh/user_certificate.h"
#include "execution/channels/waiting.h"
#include "execution/gateway/ssh/key_files.h"

namespace provost {
namespace {

http::HostPort ssh_address(const std::string& host) {
  const bool has_port = host.find(':') != std::string::npos && !host.ends_with(']');
  http::HostPort address = http::parse_host_port(has_port ? host : host + ":22");
  if (address.port == 0) {
    throw Error(ErrorKind::invalid, "`host` needs a port from 1 to 65535");
  }
  return address;
}

void check_log_in(const SshCall& call) {
  if (call.user.empty() || printable(call.user) != call.user) {
    throw Error(ErrorKind::invalid, "`user` must be a name without control characters");
  }
  if (call.certificate_authority.empty() == call.key.empty()) {
    throw Error(ErrorKind::invalid, "give either `certificate_authority` or `key`");
  }
}

SshKey key_in_secret(const std::string& name, const Secret& secret) {
  try {
    return read_private_key(secret.reveal());
  } catch (const Error& error) {
    throw Error(ErrorKind::invalid, "cannot use the secret " + name + ": " + error.what());
  }
}

}  // namespace

ChannelReply run_ssh(const SshCall& call, Errand& errand) {
  try {
    check_log_in(call);
    const http::HostPort address = ssh_address(call.host);
    const PinnedKeys pinned(call.host_keys);
    const std::string command = remote_command_line(call.command);
    const std::string& name = call.key.empty() ? call.certificate_authority : call.key;
    const Secret secret = errand.secret(name, address, true);
    const SshKey stored_key = key_in_secret(name, secret);
    give_up_if_due(errand);

    SshConnection connection(address, pinned, errand);
    if (call.key.empty()) {
      const SecretUse& use = errand.use();
      const CertificateTerms terms{.principal = call.user,
                                   .key_id = "provost tenant=" + use.caller.tenant +
                                             " subject=" + use.caller.subject() +
                                             " operation=" + use.operation_id,
                                   .command = command};
      connection.log_in_with_certificate(stored_key, terms);
    } else {
      connection.log_in_with_key(call.user, secret);
    }
    return run_remote_command(connection, command);
  } catch (const std::exception& error) {
    return {.delivery = Delivery::not_sent, .problem = printable(error.what())};
  }
}

void validate_ssh_call(const SshCall& call) {
  check_log_in(call);
  ssh_address(sample_address(call.host));
  const PinnedKeys pinned(call.host_keys);
  remote_command_line(call.command);
}

}  // namespace provost
