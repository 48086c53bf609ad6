// provost-guest: the launcher of local sandboxes and, cloned from it, PID 1 of each.

#include <unistd.h>

#include <csignal>

#include "base/codec.h"
#include "base/frame.h"
#include "base/log.h"
#include "execution/providers/local/containment/contain.h"
#include "execution/providers/local/containment/launch_loop.h"
#include "guest/guest.h"

namespace provost {
namespace {

// The launcher's standard error is the daemon's log, which must not be within a sandbox's reach.
void let_go_of_log() {
  check_call(dup2(STDIN_FILENO, STDERR_FILENO), "close the daemon's log");
}

// A command's descriptors are moved to the lowest numbers, so none of them may have one already.
void hold_lowest_descriptors() {
  check_call(dup2(STDIN_FILENO, launcher_descriptor), "hold a descriptor");
}

int be_guest(Descriptor& daemon) {
  try {
    let_go_of_log();
    hold_lowest_descriptors();
    Guest(daemon, contain(daemon.get())).serve();
    return 0;
  } catch (const std::exception& error) {
    const auto* system_error = dynamic_cast<const SystemError*>(&error);
    const GuestFailure failure{error.what(), system_error != nullptr ? system_error->code() : 0};
    write_all(daemon.get(), encode_frame(GuestFrame::failed, to_json_text(failure)));
    return 1;
  }
}

}  // namespace
}  // namespace provost

int main(int count, char** arguments) try {
  if (count != 2 || std::string_view(arguments[1]) != "launch") {
    provost::write_all(STDERR_FILENO, "provost-guest is started by provostd; use `provost`.\n");
    return 125;
  }
  std::signal(SIGPIPE, SIG_IGN);
  auto daemon = provost::launch_sandboxes(provost::Descriptor(provost::launcher_descriptor));
  return daemon ? provost::be_guest(*daemon) : 0;
} catch (const std::exception& error) {
  provost::log_line(std::string("the launcher failed: ") + error.what());
  return 1;
}
