#include <unistd.h>

#include <csignal>

#include "base/files.h"
#include "execution/providers/local/containment/capture.h"
#include "execution/providers/local/containment/loopback.h"
#include "guest/remote/programs.h"

namespace provost {

void fence(std::uint16_t port) {
  umask(0);
  remove_tree(std::string(remote_guest_program));
  write_file(std::string(remote_guest_program), read_file("/proc/self/exe", gibibyte), 0555);
  for (const std::string& interface : outward_interfaces()) {
    take_down_interface(interface);
  }
  bring_up_loopback();
  redirect_connections(port);
}

void stand_by() {
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGTERM);
  sigprocmask(SIG_BLOCK, &ending, nullptr);
  // The first process of a namespace gets only the signals that it has a handler for.
  std::signal(SIGTERM, [](int) {});
  while (sigwaitinfo(&ending, nullptr) < 0) {
  }
}

}  // namespace provost
