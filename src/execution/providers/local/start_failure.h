// Why a host refuses to make a sandbox, and the narrowest change that would let it.
#pragma once

#include <string>

#include "base/error.h"

namespace provost {

struct HostRestrictions {
  bool apparmor_limits_user_namespaces = false;
  bool user_namespaces_are_off = false;               // user.max_user_namespaces is 0
  bool unprivileged_user_namespaces_are_off = false;  // Debian's and Arch's own switch
  bool under_seccomp = false;
  bool in_container = false;
  std::string guest_program;

  static HostRestrictions read(std::string guest_program);
};

// For a kernel on which a sandbox's connections cannot be captured.
std::string capture_fix();

class StartFailure : public Error {
 public:
  // `message` names the step that failed with `error_number`.
  StartFailure(const std::string& message, int error_number, const HostRestrictions& host);

  const std::string& cause() const { return cause_; }
  const std::string& fix() const { return fix_; }

 private:
  struct Advice;
  explicit StartFailure(Advice advice);
  static Advice advise(const std::string& message, int error_number, const HostRestrictions& host);

  std::string cause_;
  std::string fix_;
};

}  // namespace provost
