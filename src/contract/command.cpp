#include "contract/command.h"

#include <csignal>

namespace provost {

namespace {

constexpr std::uint64_t bit_of(int signal) {
  return std::uint64_t{1} << (signal - 1);
}

constexpr std::uint64_t ending_signals =
    bit_of(SIGINT) | bit_of(SIGTERM) | bit_of(SIGHUP) | bit_of(SIGQUIT);

}  // namespace

void Interrupts::cancel() {
  cancelled_ = true;
  wakeup_.wake();
}

void Interrupts::signal(int number) {
  if (number >= 1 && number <= 64) {
    if ((bit_of(number) & ending_signals) != 0) {
      got_ending_signal_ = true;
    }
    signals_ |= bit_of(number);
    wakeup_.wake();
  }
}

std::vector<int> Interrupts::take_signals() {
  std::vector<int> numbers;
  std::uint64_t pending = signals_.exchange(0) & (passes_all_ ? ~0ULL : ending_signals);
  for (int number = 1; pending != 0; ++number, pending >>= 1) {
    if ((pending & 1) != 0) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

void Interrupts::resize(TerminalSize size) {
  size_ = (std::uint32_t{size.rows} << 16) | size.columns;
  wakeup_.wake();
}

std::optional<TerminalSize> Interrupts::take_size() {
  const std::uint32_t size = size_.exchange(0);
  if (size == 0) {
    return std::nullopt;
  }
  return TerminalSize{static_cast<std::uint16_t>(size >> 16), static_cast<std::uint16_t>(size)};
}

InputSource input_from_text(std::string text) {
  return [text = std::move(text),
          offset = std::size_t{0}](std::size_t at_most) mutable -> std::optional<std::string> {
    if (offset == text.size()) {
      return std::nullopt;
    }
    std::string part = text.substr(offset, at_most);
    offset += part.size();
    return part;
  };
}

InputSource input_from_file(int file) {
  return
      [file, offset = std::uint64_t{0}](std::size_t at_most) mutable -> std::optional<std::string> {
        std::string part = read_at(file, offset, at_most);
        if (part.empty()) {
          return std::nullopt;
        }
        offset += part.size();
        return part;
      };
}

}  // namespace provost
