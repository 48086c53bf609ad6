// A private file that is on no disk, for what a library or a child reads only from a file.
#pragma once

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/error.h"

namespace provost {

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes)
      : file_(check_call(memfd_create("provost", MFD_CLOEXEC), "make a file in memory")) {
    check_call(fchmod(file_.get(), 0600), "protect a file in memory");
    write_all(file_.get(), bytes);
    check_call(lseek(file_.get(), 0, SEEK_SET), "rewind a file in memory");
  }

  int descriptor() const { return file_.get(); }
  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  Descriptor file_;
};

}  // namespace provost
