// The size of a command's terminal, in characters.
#pragma once

#include <cstdint>

namespace provost {

struct TerminalSize {
  std::uint16_t rows = 24;
  std::uint16_t columns = 80;

  static void describe(auto& self, auto& field) {
    field("rows", self.rows);
    field("columns", self.columns);
  }
};

}  // namespace provost
