#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.h"
#include "base/files.h"

namespace provost {

// A temporary folder that goes with the test.
class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "provost-test-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) {
      throw SystemError(errno, "make", path_);
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { remove_tree(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  // Makes the file and its folders, and returns its path.
  std::string write(const std::string& name, std::string_view bytes, mode_t mode = 0644) const {
    make_folders(parent_of(*this / name), 0755);
    write_file(*this / name, bytes, mode);
    return *this / name;
  }

 private:
  std::string path_;
};

}  // namespace provost
