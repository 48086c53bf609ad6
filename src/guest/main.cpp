// provost-guest: the launcher of local sandboxes and, cloned from it, PID 1 of each. Other engines
// start it themselves.

#include <unistd.h>

#include <csignal>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/frame.h"
#include "base/home.h"
#include "base/log.h"
#include "base/numbers.h"
#include "execution/providers/local/containment/contain.h"
#include "execution/providers/local/containment/launch_loop.h"
#include "guest/guest.h"
#include "guest/remote/programs.h"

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

int launch() {
  auto daemon = launch_sandboxes(Descriptor(launcher_descriptor));
  return daemon ? be_guest(*daemon) : 0;
}

int dispatch_guest(const std::vector<std::string_view>& words) {
  std::signal(SIGPIPE, SIG_IGN);
  const auto is = [&](std::string_view verb, std::size_t count) {
    return words.size() == count && words[0] == verb;
  };
  if (is("launch", 1)) {
    return launch();
  }
  if (is("serve", 2)) {
    serve_remotely(from_json_text<ServeOptions>(words[1], "the options"));
  } else if (is("relay", 1)) {
    relay(Descriptor(STDIN_FILENO), Descriptor(STDOUT_FILENO));
  } else if (is("fence", 2)) {
    fence(parse_number<std::uint16_t>(words[1]).value());
  } else if (is("stand-by", 1)) {
    stand_by();
  } else if (const auto machine = environment_variable(std::string(machine_variable).c_str());
             machine && getpid() == 1) {
    run_machine(from_json_text<MachineOptions>(from_base64url(*machine).value(), "the options"));
  } else {
    write_all(STDERR_FILENO, "provost-guest is started by provostd; use `provost`.\n");
    return 125;
  }
  return 0;
}

}  // namespace
}  // namespace provost

int main(int count, char** arguments) try {
  return provost::dispatch_guest({arguments + 1, arguments + count});
} catch (const std::exception& error) {
  provost::log_line(std::string("provost-guest failed: ") + error.what());
  return 1;
}
