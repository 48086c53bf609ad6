#include "cli/local_terminal.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

namespace provost::cli {
namespace {

// A signal handler has no other way to them.
termios usual_mode;
std::atomic<bool> is_wanted = false;
std::atomic<bool> is_raw = false;

// Those that are not forwarded to the command, and whose default is to kill.
constexpr std::initializer_list<int> fatal_signals{SIGABRT, SIGALRM, SIGBUS,  SIGFPE,  SIGILL,
                                                   SIGSEGV, SIGSYS,  SIGXCPU, SIGXFSZ, SIGVTALRM};

void restore_and_die(int number) {
  RawMode::suspend();
  raise(number);
}

}  // namespace

std::optional<TerminalSize> local_terminal_size() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    winsize size{};
    if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0) {
      return TerminalSize{size.ws_row, size.ws_col};
    }
  }
  return std::nullopt;
}

bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

RawMode::RawMode() {
  struct sigaction last_words{};
  last_words.sa_handler = restore_and_die;
  last_words.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int number : fatal_signals) {
    struct sigaction earlier{};
    if (sigaction(number, nullptr, &earlier) == 0 && earlier.sa_handler == SIG_DFL) {
      sigaction(number, &last_words, nullptr);
    }
  }
  is_wanted = true;
  resume();
}

RawMode::~RawMode() {
  is_wanted = false;
  suspend();
}

void RawMode::suspend() {
  if (is_raw.exchange(false) && !is_in_background()) {
    tcsetattr(STDIN_FILENO, TCSANOW, &usual_mode);
  }
}

void RawMode::resume() {
  // After a SIGSTOP the mode was not restored, and a shell may have set its own meanwhile.
  if (!is_wanted || is_in_background() || (!is_raw && tcgetattr(STDIN_FILENO, &usual_mode) != 0)) {
    return;
  }
  termios raw = usual_mode;
  cfmakeraw(&raw);
  is_raw = true;
  tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

}  // namespace provost::cli
