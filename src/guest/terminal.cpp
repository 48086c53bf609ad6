#include "guest/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.h"
#include "base/files.h"

namespace provost {

Terminal open_terminal(TerminalSize size) {
  Descriptor outer = open_file("/dev/ptmx", O_RDWR | O_NOCTTY);
  const int is_locked = 0;
  check_call(ioctl(outer.get(), TIOCSPTLCK, &is_locked), "unlock a terminal");
  Descriptor inner(check_call(ioctl(outer.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
                              "open a terminal"));
  termios modes{};
  check_call(tcgetattr(inner.get(), &modes), "read a terminal's modes");
  modes.c_iflag |= IUTF8;
  check_call(tcsetattr(inner.get(), TCSANOW, &modes), "set a terminal's modes");
  resize_terminal(outer.get(), size);
  return {std::move(outer), std::move(inner)};
}

void resize_terminal(int outer, TerminalSize size) {
  winsize before{};
  ioctl(outer, TIOCGWINSZ, &before);
  if (before.ws_row != size.rows || before.ws_col != size.columns) {
    const winsize after{.ws_row = size.rows, .ws_col = size.columns};
    ioctl(outer, TIOCSWINSZ, &after);
  } else if (const pid_t group = tcgetpgrp(outer); group > 1) {
    kill(-group, SIGWINCH);
  }
}

void take_controlling_terminal() {
  check_call(ioctl(STDIN_FILENO, TIOCSCTTY, 0), "take the terminal");
}

std::vector<std::string> variables_for_terminal(std::vector<std::string> variables) {
  constexpr std::array<std::string_view, 5> for_pipes{"TERM=dumb", "PAGER=cat", "GIT_PAGER=cat",
                                                      "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0"};
  std::erase_if(variables, [&](const std::string& variable) {
    return std::ranges::count(for_pipes, variable) > 0;
  });
  if (std::ranges::none_of(variables, [](const auto& each) { return each.starts_with("TERM="); })) {
    variables.emplace_back("TERM=xterm-256color");
  }
  return variables;
}

}  // namespace provost
