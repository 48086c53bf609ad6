#include "execution/providers/local/start_failure.h"

#include <unistd.h>

#include "base/files.h"
#include "base/home.h"
#include "base/text.h"

namespace provost {
namespace {

bool setting_is(const std::string& name, std::string_view value) {
  try {
    return trim(read_file("/proc/sys/" + name)) == value;
  } catch (const SystemError&) {
    return false;
  }
}

bool mentions(const std::string& message, std::string_view words) {
  return message.find(words) != std::string::npos;
}

}  // namespace

struct StartFailure::Advice {
  std::string cause;
  std::string fix;
};

HostRestrictions HostRestrictions::read(std::string guest_program) {
  const bool is_root = geteuid() == 0;
  return {.apparmor_limits_user_namespaces =
              !is_root && setting_is("kernel/apparmor_restrict_unprivileged_userns", "1"),
          .user_namespaces_are_off = setting_is("user/max_user_namespaces", "0"),
          .unprivileged_user_namespaces_are_off =
              !is_root && setting_is("kernel/unprivileged_userns_clone", "0"),
          .under_seccomp = mentions(read_file("/proc/self/status"), "Seccomp:\t2"),
          .in_container = status_of("/.dockerenv") || status_of("/run/.containerenv") ||
                          environment_variable("KUBERNETES_SERVICE_HOST"),
          .guest_program = std::move(guest_program)};
}

std::string capture_fix() {
  return "sudo modprobe -a nf_tables nft_chain_nat nft_ct nft_redir && provost daemon stop, or use "
         "a "
         "kernel with CONFIG_NF_TABLES_IPV4, CONFIG_NFT_CT, CONFIG_NFT_NAT and CONFIG_NFT_REDIR";
}

StartFailure::StartFailure(const std::string& message, int error_number,
                           const HostRestrictions& host)
    : StartFailure(advise(message, error_number, host)) {}

StartFailure::StartFailure(Advice advice)
    : Error(ErrorKind::unsupported, "the sandbox could not start: " + advice.cause +
                                        (advice.fix.empty() ? "" : ". Fix: " + advice.fix)),
      cause_(std::move(advice.cause)),
      fix_(std::move(advice.fix)) {}

StartFailure::Advice StartFailure::advise(const std::string& message, int error_number,
                                          const HostRestrictions& host) {
  const auto because = [&](const std::string& cause) { return cause + " (" + message + ")"; };
  const bool is_refusal = error_number == EPERM || error_number == EACCES;
  if (error_number == ENOSPC && mentions(message, "namespaces")) {
    return {because(host.user_namespaces_are_off ? "user namespaces are switched off"
                                                 : "this user's namespaces are used up"),
            "sudo sysctl -w user.max_user_namespaces=65536"};
  }
  if (is_refusal && host.unprivileged_user_namespaces_are_off) {
    return {because("user namespaces are switched off for ordinary users"),
            "sudo sysctl -w kernel.unprivileged_userns_clone=1"};
  }
  if (is_refusal && host.apparmor_limits_user_namespaces) {
    return {because("AppArmor limits user namespaces on this host"),
            "allow them for this one program: echo 'abi <abi/4.0>, profile provost-guest \"" +
                host.guest_program +
                "\" flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/provost-guest && "
                "sudo apparmor_parser -r /etc/apparmor.d/provost-guest && provost daemon stop"};
  }
  if ((is_refusal || error_number == ENOSYS) && (host.under_seccomp || host.in_container)) {
    return {because("the container or seccomp filter around the daemon forbids user namespaces "
                    "or mounts"),
            "run Provost on the host, or as an ordinary user in a container started with "
            "--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined, with PROVOST_HOME on a volume; "
            "in a pod, with the security context of Provost's Helm chart"};
  }
  if (mentions(message, "with nftables")) {
    return {because("a network needs nftables NAT, which this kernel does not offer"),
            capture_fix()};
  }
  if (mentions(message, "mount overlay")) {
    return {because("overlayfs is missing or cannot use these folders"),
            "use Linux 5.19 or later, with PROVOST_HOME on ext4, xfs or btrfs and outside the "
            "workspace"};
  }
  return {message, error_number == ENOSYS ? "use Linux 5.19 or later" : ""};
}

}  // namespace provost
