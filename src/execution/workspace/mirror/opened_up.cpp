#include "execution/workspace/mirror/opened_up.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {

OpenedUp::OpenedUp(int folder, const std::string& name, mode_t mode) {
  const bool is_folder = S_ISDIR(mode);
  const mode_t needed = is_folder ? S_IRUSR | S_IXUSR : S_IRUSR;
  if ((mode & needed) != needed &&
      faccessat(folder, name.c_str(), is_folder ? R_OK | X_OK : R_OK, AT_EACCESS) < 0) {
    open_mode_ = (mode & 07777) | needed;
    check_call(fchmodat(folder, name.c_str(), open_mode_, 0), "open up", printable(name));
    closed_mode_ = mode & 07777;
  }
  const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | (is_folder ? O_DIRECTORY : 0);
  entry_ = Descriptor(openat(folder, name.c_str(), flags));
  if (!entry_) {
    const int failure = errno;
    throw SystemError(failure, "read", printable(name));
  }
}

// A mode that a command has set meanwhile stays.
OpenedUp::~OpenedUp() {
  const auto status = entry_ && closed_mode_ ? status_of(entry_.get(), "") : std::nullopt;
  if (status && (status->st_mode & 07777) == open_mode_) {
    fchmod(entry_.get(), closed_mode_.value_or(open_mode_));
  }
}

}  // namespace provost
