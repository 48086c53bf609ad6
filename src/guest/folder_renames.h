// Makes folders of the base, and of an image, renameable.
//
// Overlayfs answers EXDEV for a folder that has a part in its lower layer, and `git mv`, Python and
// Node do not fall back to copying. So seccomp reports each rename here first. If it is about such
// a folder, a child with no more rights than a command can have moves the folder's content to the
// upper layer. Either way the kernel then carries out the original call, so nothing here grants or
// decides anything.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "contract/guest_protocol.h"

namespace provost {

class FolderRenames {
 public:
  // With an empty `notifications` there is nothing to do.
  FolderRenames(Descriptor notifications, const GuestSettings& settings);

  int descriptor() const { return notifications_.get(); }
  void serve_one();
  void note_exit(pid_t pid);

 private:
  struct Overlay {
    std::string mount;
    Descriptor lower;
  };

  bool has_lower_part(const std::string& folder) const;
  void let_continue(std::uint64_t notification) const;

  Descriptor notifications_;
  std::vector<Overlay> overlays_;
  std::string image_root_;  // empty without an image
  bool keeps_owners_;
  std::map<pid_t, std::uint64_t> copiers_;  // each with the notification that waits for it
};

}  // namespace provost
