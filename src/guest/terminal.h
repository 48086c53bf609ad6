// Pseudo-terminals for commands.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"
#include "contract/terminal_size.h"

namespace provost {

struct Terminal {
  Descriptor outer;  // the guest's side
  Descriptor inner;  // the command's
};

Terminal open_terminal(TerminalSize size);

// Tells the foreground job also of a size that it has already, so that it draws itself again.
void resize_terminal(int outer, TerminalSize size);

// In a session's first process, whose standard input is the inner side.
void take_controlling_terminal();

// Without those that keep programs from being interactive, and with a TERM.
std::vector<std::string> variables_for_terminal(std::vector<std::string> variables);

}  // namespace provost
