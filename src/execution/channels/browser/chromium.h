// One Chromium: its processes, and its folder, which is in memory. Both end with this object.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/descriptor.h"

namespace provost::browser {

class Chromium {
 public:
  // Throws `unsupported`, with the fix, if none is installed.
  Chromium();
  Chromium(const Chromium&) = delete;
  Chromium& operator=(const Chromium&) = delete;
  ~Chromium();

  // The other end of its DevTools pipe.
  Descriptor take_socket() { return std::move(socket_); }
  const std::string& folder() const { return folder_; }
  // The end of what it has printed.
  std::string last_words() const;

 private:
  void start(const std::string& program);

  std::string folder_;
  Descriptor socket_;
  Descriptor log_;
  pid_t pid_ = -1;
};

}  // namespace provost::browser
