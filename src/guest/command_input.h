// A command's input, on its way into its pipe or its terminal.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace provost {

class CommandInput {
 public:
  // Until then, input waits.
  void connect(Descriptor target);

  void add(std::string_view bytes);
  // The target is closed when all has been passed on.
  void end();
  // Drops what waits, too.
  void close();

  bool is_open() const { return !has_ended_; }
  bool has_had_bytes() const { return total_ > 0; }

  // -1 unless input waits for room.
  int descriptor_to_watch() const { return blocks_.empty() ? -1 : target_.get(); }
  // Returns how many bytes the target took.
  std::size_t pass_on();

 private:
  Descriptor target_;
  std::deque<std::string> blocks_;
  std::size_t offset_ = 0;  // in the first
  std::uint64_t total_ = 0;
  bool has_ended_ = false;
};

}  // namespace provost
