// Chromium keeps cookies and localStorage in the memory of two processes of their own. It replaces
// one that crashes with an empty one, and says nothing: that looks just like a logout.
#pragma once

#include <cstdint>
#include <set>

#include "execution/channels/browser/cdp.h"

namespace provost::browser {

class StoreProcesses {
 public:
  // Call it after a read, before believing that. If a process that an earlier call saw has gone,
  // it cuts this Chromium off, as if all of it had crashed, and throws.
  void require_unchanged(Cdp& cdp);

 private:
  std::set<std::int64_t> known_;
};

}  // namespace provost::browser
