#include "execution/workspace/files/staged_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/ids.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr off_t writeback_step = 16 * mebibyte;

}  // namespace

std::string temporary_file_name() {
  return "." + new_id("provost");
}

bool is_temporary_file_name(std::string_view name) {
  return name.starts_with(".provost_") && name.size() == temporary_file_name().size();
}

// A file without a name is gone even if this process is killed.
StagedFile::StagedFile(int folder, std::string name, std::string shown)
    : folder_(folder),
      name_(std::move(name)),
      shown_(std::move(shown)),
      file_(openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)) {
  if (!file_) {
    temporary_name_ = temporary_file_name();
    file_ = Descriptor(check_call(
        openat(folder, temporary_name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600),
        "write", shown_));
  }
}

StagedFile::~StagedFile() {
  if (!temporary_name_.empty()) {
    unlinkat(folder_, temporary_name_.c_str(), 0);
  }
}

void StagedFile::write(std::string_view bytes) {
  try {
    write_all(file_.get(), bytes);
  } catch (const SystemError& error) {
    throw SystemError(error.code(), "write", shown_);
  }
  size_ += std::ssize(bytes);
  // The disk then works while the rest arrives. An overlay passes this on, but not sync_file_range.
  if (size_ - written_back_ >= writeback_step) {
    posix_fadvise(file_.get(), written_back_, size_ - written_back_, POSIX_FADV_DONTNEED);
    written_back_ = size_;
  }
}

void StagedFile::commit(mode_t mode) {
  check_call(fchmod(file_.get(), mode), "set the mode of", shown_);
  if (temporary_name_.empty()) {
    const std::string unnamed = "/proc/self/fd/" + std::to_string(file_.get());
    if (linkat(AT_FDCWD, unnamed.c_str(), folder_, name_.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      return;
    }
    temporary_name_ = temporary_file_name();
    check_call(
        linkat(AT_FDCWD, unnamed.c_str(), folder_, temporary_name_.c_str(), AT_SYMLINK_FOLLOW),
        "write", shown_);
  }
  check_call(renameat(folder_, temporary_name_.c_str(), folder_, name_.c_str()), "replace", shown_);
  temporary_name_.clear();
}

}  // namespace provost
