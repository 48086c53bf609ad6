// A daemon that is a child of this process, and is told to stop should this process be killed.
#pragma once

#include <sys/types.h>

#include <future>
#include <map>
#include <string>
#include <vector>

#include "base/home.h"

namespace provost::trial {

using Variables = std::map<std::string, std::string>;

class DaemonProcess {
 public:
  // Returns once it is ready, or throws why it is not. It gets this process's variables, without
  // those of Provost, and then `variables`.
  DaemonProcess(const std::string& program, const Home& home, const Variables& variables);
  DaemonProcess(const DaemonProcess&) = delete;
  DaemonProcess& operator=(const DaemonProcess&) = delete;
  // Asks it to stop, kills it after a minute, and waits for its end.
  ~DaemonProcess() { end(); }

  pid_t pid() const { return pid_; }
  bool has_ended() const;
  // As in a crash.
  void kill();

 private:
  std::string launch(std::vector<std::string> command, const Home& home,
                     const Variables& variables);
  void end();

  pid_t pid_ = -1;  // not reaped before end(), so the number stays its own
  std::future<void> ended_;
};

}  // namespace provost::trial
