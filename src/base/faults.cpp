#include "base/faults.h"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view hold_prefix = "hold:";

void hold(const std::string& marker) {
  write_file(marker, "");
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (status_of(marker) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(Duration(2));
  }
}

}  // namespace

Faults::Faults(std::string_view plan) {
  for (const std::string& entry : split(plan, ',')) {
    const std::size_t equals = entry.find('=');
    const std::string action = equals == std::string::npos ? "" : entry.substr(equals + 1);
    if (action != "fail" && action != "kill" && !action.starts_with(hold_prefix)) {
      throw Error(ErrorKind::invalid,
                  "the fault `" + entry + "` is not STEP=fail, STEP=kill or STEP=hold:PATH");
    }
    actions_[entry.substr(0, equals)] = action;
  }
}

void Faults::reach(std::string_view step) const {
  const auto found = actions_.find(step);
  if (found == actions_.end()) {
    return;
  }
  if (found->second == "fail") {
    throw Error("injected fault at step `" + found->first + "`");
  }
  if (found->second == "kill") {
    kill(getpid(), SIGKILL);
  }
  hold(found->second.substr(hold_prefix.size()));
}

}  // namespace provost
