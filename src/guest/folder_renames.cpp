#include "guest/folder_renames.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>

#include <climits>

#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "contract/environment_spec.h"
#include "execution/providers/local/containment/privileges.h"
#include "guest/command_user.h"

namespace provost {
namespace {

std::string read_string(pid_t pid, std::uint64_t address) {
  // In two parts, because the page after the string's own may not be mapped.
  constexpr std::uint64_t page = 4096;
  std::array<char, PATH_MAX + 1> text{};
  const std::uint64_t first = page - (address % page);
  const iovec local{text.data(), PATH_MAX};
  // NOLINTBEGIN(performance-no-int-to-ptr): addresses in another process
  const std::array<iovec, 2> remote{{{reinterpret_cast<void*>(address), first},
                                     {reinterpret_cast<void*>(address + first), PATH_MAX - first}}};
  // NOLINTEND(performance-no-int-to-ptr)
  process_vm_readv(pid, &local, 1, remote.data(), remote.size(), 0);
  return text.data();
}

// `start` is the link in /proc to where a relative path starts.
std::optional<std::string> folder_in_image(const std::string& root, const std::string& start,
                                           std::string path) {
  if (!path.starts_with('/')) {
    const std::optional<std::string> from = real_path(start);
    if (!from || !is_within(*from, root)) {
      return std::nullopt;
    }
    path = from->substr(root.size()) + "/" + path;
  }
  const Descriptor top(open(root.c_str(), O_PATH | O_CLOEXEC));
  const Descriptor folder = open_in_image(top.get(), path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  return folder ? real_path("/proc/self/fd/" + std::to_string(folder.get())) : std::nullopt;
}

// The real path of the folder that the call renames. Nothing if it is no folder.
std::optional<std::string> renamed_folder(const seccomp_notif& call,
                                          const std::string& image_root) {
#ifdef SYS_rename
  const bool has_folder_argument = call.data.nr != SYS_rename;
#else
  const bool has_folder_argument = true;
#endif
  const int folder = has_folder_argument ? static_cast<int>(call.data.args[0]) : AT_FDCWD;
  std::string path =
      read_string(static_cast<pid_t>(call.pid), call.data.args[has_folder_argument ? 1 : 0]);
  const std::string start = "/proc/" + std::to_string(call.pid) +
                            (folder == AT_FDCWD ? "/cwd/" : "/fd/" + std::to_string(folder) + "/");
  if (!image_root.empty()) {
    return folder_in_image(image_root, start, path);
  }
  if (!path.starts_with('/')) {
    path = start + path;
  }
  const auto status = status_of(path);
  return status && S_ISDIR(status->st_mode) ? real_path(path) : std::nullopt;
}

// Renaming a file copies it up; a folder that cannot be renamed is made anew.
void move_up(int from, const std::string& name, int to, const std::string& new_name) {
  if (renameat(from, name.c_str(), to, new_name.c_str()) == 0) {
    return;
  }
  const auto status = errno == EXDEV ? status_of(from, name) : std::nullopt;
  if (!status || !S_ISDIR(status->st_mode)) {
    throw SystemError(errno, "move", name);
  }
  check_call(fchmodat(from, name.c_str(), status->st_mode | S_IRWXU, 0), "open up", name);
  check_call(mkdirat(to, new_name.c_str(), S_IRWXU), "make", new_name);
  const Descriptor source = open_beneath(from, name, O_RDONLY | O_DIRECTORY);
  const Descriptor target = open_beneath(to, new_name, O_RDONLY | O_DIRECTORY);
  try {
    for (const FolderEntry& entry : list_folder(source.get())) {
      move_up(source.get(), entry.name, target.get(), entry.name);
    }
    check_call(unlinkat(from, name.c_str(), AT_REMOVEDIR), "remove", name);
  } catch (const SystemError&) {
    // As on a full disk. All that was moved is in the upper layer now, and can go back.
    for (const FolderEntry& entry : list_folder(target.get())) {
      renameat(target.get(), entry.name.c_str(), source.get(), entry.name.c_str());
    }
    unlinkat(to, new_name.c_str(), AT_REMOVEDIR);
    fchmod(source.get(), status->st_mode);
    throw;
  }
  const std::array times{status->st_atim, status->st_mtim};
  // Only root in an image can keep another owner.
  [[maybe_unused]] const int result = fchown(target.get(), status->st_uid, status->st_gid);
  fchmod(target.get(), status->st_mode);
  futimens(target.get(), times.data());
}

[[noreturn]] void copy_up_and_exit(const std::string& path, bool keeps_owners) {
  try {
    close_range(3, ~0U, 0);
    const std::string parent_path = parent_of(path);
    const Descriptor parent =
        open_beneath(open_folder("/").get(), parent_path.substr(1), O_RDONLY | O_DIRECTORY);
    if (keeps_owners) {
      keep_only_root_privileges();
    } else {
      drop_all_privileges();
    }
    const std::string name = path.substr(parent_path.size() + 1);
    const std::string temporary = "." + new_id("renaming");
    move_up(parent.get(), name, parent.get(), temporary);
    renameat(parent.get(), temporary.c_str(), parent.get(), name.c_str());
    _exit(0);
  } catch (const std::exception&) {
    _exit(1);  // the original call then fails with the kernel's own error
  }
}

}  // namespace

FolderRenames::FolderRenames(Descriptor notifications, const GuestSettings& settings)
    : notifications_(std::move(notifications)),
      image_root_(settings.image ? settings.image->root : ""),
      keeps_owners_(settings.image && !settings.image->has_one_id) {
  const auto add = [&](std::string_view mount, const std::string& lower) {
    if (notifications_ && !lower.empty()) {
      overlays_.push_back({image_root_ + std::string(mount), open_folder(lower)});
    }
  };
  add(workspace_mount, settings.base_folder);
  for (const auto& [mount, lower] : settings.lower_views) {
    add(mount == "/" ? "" : mount, lower);
  }
}

bool FolderRenames::has_lower_part(const std::string& folder) const {
  return std::ranges::any_of(overlays_, [&](const Overlay& overlay) {
    return is_within(parent_of(folder), overlay.mount) &&
           open_beneath(overlay.lower.get(), folder.substr(overlay.mount.size() + 1),
                        O_PATH | O_DIRECTORY);
  });
}

void FolderRenames::serve_one() {
  seccomp_notif call{};
  if (ioctl(notifications_.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) {
    return;  // the caller was interrupted or killed
  }
  const std::optional<std::string> path = copiers_.contains(static_cast<pid_t>(call.pid))
                                              ? std::nullopt
                                              : renamed_folder(call, image_root_);
  if (path && has_lower_part(*path)) {
    const pid_t copier = fork();
    if (copier == 0) {
      copy_up_and_exit(*path, keeps_owners_);
    }
    if (copier > 0) {
      copiers_[copier] = call.id;
      return;
    }
  }
  let_continue(call.id);
}

void FolderRenames::note_exit(pid_t pid) {
  if (const auto copier = copiers_.extract(pid)) {
    let_continue(copier.mapped());
  }
}

void FolderRenames::let_continue(std::uint64_t notification) const {
  seccomp_notif_resp response{.id = notification, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  ioctl(notifications_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

}  // namespace provost
