#include "execution/channels/ssh/user_certificate.h"

#include "base/ids.h"
#include "base/text.h"
#include "execution/gateway/ssh/ssh_wire.h"

namespace provost {
namespace {

constexpr std::size_t user_certificate_kind = 1;
constexpr std::chrono::seconds tolerated_host_clock_skew(30);

std::string ssh_time(Time time) {
  const std::uint64_t seconds =
      std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  return ssh_number(seconds >> 32U) + ssh_number(seconds & 0xffffffffU);
}

}  // namespace

std::string issue_user_certificate(const SshKey& authority, std::string_view public_blob,
                                   const CertificateTerms& terms, Time at) {
  SshReader key(public_blob);
  key.string();  // its type
  const std::string critical_options = ssh_strings({"force-command", ssh_strings({terms.command})});
  const std::string_view no_extensions;
  const std::string_view reserved;

  std::string blob =
      ssh_strings({"ssh-ed25519-cert-v01@openssh.com", random_bytes(32), key.string()});
  blob += random_bytes(8);  // the serial number
  blob += ssh_number(user_certificate_kind);
  blob += ssh_strings({printable(terms.key_id), ssh_strings({terms.principal})});
  blob += ssh_time(at - tolerated_host_clock_skew);
  blob += ssh_time(at + user_certificate_life);
  blob += ssh_strings({critical_options, no_extensions, reserved, authority.public_blob()});
  blob += ssh_strings({authority.sign(authority.strongest_algorithm(), blob)});
  return blob;
}

}  // namespace provost
