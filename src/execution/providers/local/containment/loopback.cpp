#include "execution/providers/local/containment/loopback.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <string_view>

#include "base/descriptor.h"
#include "base/error.h"

namespace provost {
namespace {

ifreq request_for(std::string_view interface) {
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

}  // namespace

void bring_up_loopback() {
  const Descriptor control(
      check_call(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "configure the network"));
  ifreq flags = request_for("lo");
  flags.ifr_flags = IFF_UP | IFF_RUNNING;
  check_call(ioctl(control.get(), SIOCSIFFLAGS, &flags), "bring up the loopback interface");

  // With no address outside 127/8, AI_ADDRCONFIG lookups fail even for localhost. This one is from
  // a range kept for documentation (RFC 5737).
  ifreq alias = request_for("lo:1");
  sockaddr_in address{.sin_family = AF_INET};
  inet_pton(AF_INET, "192.0.2.1", &address.sin_addr);
  std::memcpy(&alias.ifr_addr, &address, sizeof address);
  check_call(ioctl(control.get(), SIOCSIFADDR, &alias), "give the loopback interface an address");
}

}  // namespace provost
