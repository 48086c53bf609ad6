// A file or a folder that is open for reading, although its mode may forbid that. Without
// capabilities, its owner changes the mode for as long as this exists.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/descriptor.h"

namespace provost {

class OpenedUp {
 public:
  // `mode` is the one that it has. Follows no symlink, and throws SystemError.
  OpenedUp(int folder, const std::string& name, mode_t mode);
  OpenedUp(OpenedUp&&) = default;
  OpenedUp& operator=(OpenedUp&&) = delete;
  ~OpenedUp();

  int get() const { return entry_.get(); }

 private:
  Descriptor entry_;
  std::optional<mode_t> closed_mode_;
  mode_t open_mode_ = 0;
};

}  // namespace provost
