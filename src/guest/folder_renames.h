// Makes folders of the base renameable.
//
// Overlayfs answers EXDEV for a folder that has a part in its lower layer, and `git mv`, Python and
// Node do not fall back to copying. So seccomp reports each rename here first. If it is about such
// a folder, a child without privileges moves the folder's content to the upper layer. Either way
// the kernel then carries out the original call, so nothing here grants or decides anything.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "base/descriptor.h"

namespace provost {

class FolderRenames {
 public:
  // With an empty `notifications` there is nothing to do.
  FolderRenames(Descriptor notifications, const std::string& base_folder);

  int descriptor() const { return notifications_.get(); }
  void serve_one();
  void note_exit(pid_t pid);

 private:
  void let_continue(std::uint64_t notification) const;

  Descriptor notifications_;
  Descriptor base_;
  std::map<pid_t, std::uint64_t> copiers_;  // each with the notification that waits for it
};

}  // namespace provost
