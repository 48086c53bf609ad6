// The user's own terminal, while it stands in for a command's.
#pragma once

#include <optional>

#include "contract/terminal_size.h"

namespace provost::cli {

// Of the first standard descriptor that is a terminal and has a size.
std::optional<TerminalSize> local_terminal_size();

// Whether standard input is a terminal that belongs to another job at present.
bool is_in_background();

// While it lives, standard input is in raw mode, if it is a terminal and this job has it. The mode
// is also restored if a signal kills the process. There can be one at a time.
class RawMode {
 public:
  RawMode();
  RawMode(const RawMode&) = delete;
  RawMode& operator=(const RawMode&) = delete;
  ~RawMode();

  // For before the process stops or exits at once, and for after it is continued. Without a
  // RawMode they do nothing.
  static void suspend();
  static void resume();
};

}  // namespace provost::cli
