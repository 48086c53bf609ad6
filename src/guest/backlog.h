// The part of one output stream that some daemon may still ask for: its newest bytes in memory, and
// the rest in a file without a name. Offsets count from the start of the stream.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace provost {

class Backlog {
 public:
  std::uint64_t start() const { return start_; }
  std::uint64_t end() const { return end_; }
  std::uint64_t size_in_memory() const { return end_ - memory_start_; }

  void append(std::string_view bytes);
  void drop_before(std::uint64_t offset);

  // At least one byte, for an offset from start() and before end().
  std::string read(std::uint64_t offset, std::size_t at_most) const;

  // Moves what is in memory to a file in `folder`. What the disk does not take stays.
  void spill(const std::string& folder);

 private:
  std::uint64_t start_ = 0;
  std::uint64_t end_ = 0;
  Descriptor file_;  // from `file_start_` to `memory_start_`
  std::uint64_t file_start_ = 0;
  std::deque<std::string> blocks_;
  std::uint64_t memory_start_ = 0;
};

}  // namespace provost
