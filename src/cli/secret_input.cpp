#include "cli/secret_input.h"

#include <termios.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/text.h"
#include "contract/secret.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

// With its newline. Linux drops what is typed beyond this, in silence.
constexpr std::size_t longest_typed_line = 4096;

// The interrupt key ends the line instead of the process, so that echo always comes back.
class HiddenTyping {
 public:
  HiddenTyping() {
    check_call(tcgetattr(STDIN_FILENO, &before_), "read the terminal's settings");
    termios hidden = before_;
    hidden.c_lflag = (hidden.c_lflag | ICANON) & ~static_cast<tcflag_t>(ECHO | ECHONL | ISIG);
    hidden.c_iflag |= ICRNL;
    hidden.c_cc[VEOL] = before_.c_cc[VINTR];
    check_call(tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden), "turn the terminal's echo off");
  }
  HiddenTyping(const HiddenTyping&) = delete;
  HiddenTyping& operator=(const HiddenTyping&) = delete;

  // Flushing keeps the rest of a paste from the shell.
  ~HiddenTyping() { tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_); }

  char interrupt_key() const { return static_cast<char>(before_.c_cc[VINTR]); }

 private:
  termios before_{};
};

std::string ask_for_line(const std::string& prompt, const std::string& loss) {
  const HiddenTyping typing;
  write_all(STDERR_FILENO, prompt + " (not shown): ");
  std::string line(longest_typed_line, '\0');
  line.resize(read_some(STDIN_FILENO, line));
  write_all(STDERR_FILENO, "\n");
  if (line.ends_with(typing.interrupt_key())) {
    refuse_input("interrupted; " + loss);
  }
  if (line.size() == longest_typed_line || wait_readable(STDIN_FILENO, Duration(50))) {
    refuse_input("a terminal takes one line of less than 4095 bytes; redirect a file instead");
  }
  return line;
}

std::string read_unseen(const std::string& what, const std::string& prompt,
                        const std::string& loss) {
  constexpr std::size_t bom_and_newline = 5;
  const std::string text = isatty(STDIN_FILENO) != 0
                               ? ask_for_line(prompt, loss)
                               : read_to_end(STDIN_FILENO, longest_secret + bom_and_newline, what);
  std::string_view value = without_bom(text);
  if (value.ends_with('\n')) {
    value.remove_suffix(value.ends_with("\r\n") ? 2 : 1);
  }
  if (value.empty()) {
    refuse_input(what + " is empty; give it on standard input, as in `< token.txt`");
  }
  return std::string(value);
}

}  // namespace

std::string read_secret_value(const std::string& name) {
  return read_unseen("the secret's value", "Value of " + name, "the secret was not set");
}

std::string read_passphrase() {
  return read_unseen("the passphrase", "Passphrase", "nothing was done");
}

}  // namespace provost::cli
