#include "execution/providers/local/containment/loopback.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <net/route.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view own_alias = "lo:1";

Descriptor open_control() {
  return Descriptor(
      check_call(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "configure the network"));
}

ifreq request_for(std::string_view interface) {
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

}  // namespace

void bring_up_loopback() {
  const Descriptor control = open_control();
  ifreq flags = request_for("lo");
  flags.ifr_flags = IFF_UP | IFF_RUNNING;
  check_call(ioctl(control.get(), SIOCSIFFLAGS, &flags), "bring up the loopback interface");

  // With no address outside 127/8, AI_ADDRCONFIG lookups fail even for localhost.
  ifreq alias = request_for(own_alias);
  const sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(sandbox_address)}};
  std::memcpy(&alias.ifr_addr, &address, sizeof address);
  check_call(ioctl(control.get(), SIOCSIFADDR, &alias), "give the loopback interface an address");
}

std::vector<std::string> outward_interfaces() {
  const Descriptor control = open_control();
  std::vector<std::string> found;
  for (const std::string& line : split(read_file("/proc/net/dev"), '\n')) {
    const std::size_t colon = line.find(':');
    const std::string_view name = trim(std::string_view(line).substr(0, colon));
    ifreq request = request_for(name);
    if (colon != std::string::npos && (ioctl(control.get(), SIOCGIFFLAGS, &request) < 0 ||
                                       (request.ifr_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)) {
      found.emplace_back(name);
    }
  }
  return found;
}

void take_down_interface(const std::string& name) {
  ifreq flags = request_for(name);
  check_call(ioctl(open_control().get(), SIOCSIFFLAGS, &flags), "take down the interface", name);
}

void route_everything_to_loopback() {
  // A route through an alias takes the alias's address as its source.
  std::string device(own_alias);
  rtentry route{};
  route.rt_dst.sa_family = AF_INET;
  route.rt_genmask.sa_family = AF_INET;
  route.rt_flags = RTF_UP;
  route.rt_dev = device.data();
  check_call(ioctl(open_control().get(), SIOCADDRT, &route), "add the default route");
}

}  // namespace provost
