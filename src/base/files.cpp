#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include <climits>

#include "base/error.h"

namespace provost {
namespace {

Descriptor open_for_removal(int parent, const std::string& name) {
  // If this fails, opening says why.
  [[maybe_unused]] const int result = fchmodat(parent, name.c_str(), 0700, 0);
  const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  return Descriptor(check_call(openat(parent, name.c_str(), flags), "open", name));
}

// Unlinks what can go at once, and returns the folders that still hold something.
std::vector<std::string> remove_leaves(int folder) {
  std::vector<std::string> full;
  for (FolderEntry& entry : list_folder(folder)) {
    const int result =
        unlinkat(folder, entry.name.c_str(), entry.type == DT_DIR ? AT_REMOVEDIR : 0);
    if (result < 0 && errno == ENOTEMPTY) {
      full.push_back(std::move(entry.name));
    } else if (result < 0 && errno != ENOENT) {
      throw SystemError(errno, "remove", entry.name);
    }
  }
  return full;
}

}  // namespace

Descriptor open_file(const std::string& path, int flags, mode_t mode) {
  const auto call = [&] { return open(path.c_str(), flags | O_CLOEXEC, mode); };
  return Descriptor(check_call(retry_interrupted(call), "open", path));
}

Descriptor open_folder(const std::string& path) {
  return open_file(path, O_RDONLY | O_DIRECTORY);
}

Descriptor open_beneath(int folder, const std::string& path, int flags, mode_t mode) {
  open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC),
               .mode = mode,
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  const char* name = path.empty() ? "." : path.c_str();
  Descriptor opened(static_cast<int>(
      retry_interrupted([&] { return syscall(SYS_openat2, folder, name, &how, sizeof how); })));
  if (opened || errno != ENOSYS) {
    return opened;
  }
  // gVisor lacks that call. This takes one name at a time, and so can take no `..`.
  std::string_view rest = name;
  if (rest.starts_with('/') || ("/" + path + "/").find("/../") != std::string::npos) {
    errno = EXDEV;
    return {};
  }
  for (std::size_t slash = rest.find('/'); slash != std::string_view::npos;
       slash = rest.find('/')) {
    const int next = openat(folder, std::string(rest.substr(0, slash)).c_str(),
                            O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0) {
      return {};
    }
    opened = Descriptor(next);
    folder = next;
    rest.remove_prefix(slash + 1);
  }
  return Descriptor(
      openat(folder, std::string(rest).c_str(), flags | O_NOFOLLOW | O_CLOEXEC, mode));
}

std::optional<struct stat> status_of(const std::string& path) {
  return status_of(AT_FDCWD, path);
}

std::optional<struct stat> status_of(int folder, const std::string& path) {
  struct stat status{};
  const int flags = AT_SYMLINK_NOFOLLOW | (folder == AT_FDCWD ? 0 : AT_EMPTY_PATH);
  if (fstatat(folder, path.c_str(), &status, flags) < 0) {
    return std::nullopt;
  }
  return status;
}

std::optional<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved;
  if (realpath(path.c_str(), resolved.data()) == nullptr) {
    return std::nullopt;
  }
  return resolved.data();
}

std::string read_link(int folder, const std::string& path) {
  std::array<char, PATH_MAX> target;
  const std::size_t size = check_call(
      readlinkat(folder, path.c_str(), target.data(), target.size()), "read the symlink", path);
  return {target.data(), size};
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

std::string parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) {
    return "";
  }
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string path_below(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty()) {
    path += '/';
  }
  return path.append(name);
}

std::string read_file(const std::string& path, std::size_t limit) {
  const Descriptor file = open_file(path, O_RDONLY);
  try {
    return read_to_end(file.get(), limit, path);
  } catch (const SystemError& error) {
    throw SystemError(error.code(), "read", path);
  }
}

std::optional<std::string> read_file_if_present(const std::string& path, std::size_t limit) {
  if (access(path.c_str(), F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR)) {
    return std::nullopt;
  }
  return read_file(path, limit);
}

void write_file(const std::string& path, std::string_view bytes, mode_t mode) {
  const Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
  try {
    write_all(file.get(), bytes);
  } catch (const SystemError& error) {
    throw SystemError(error.code(), "write", path);
  }
}

void replace_file_durably(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string temporary = path + ".new-" + std::to_string(gettid());
  write_file(temporary, bytes, mode);
  check_call(fsync(open_file(temporary, O_RDONLY).get()), "sync", temporary);
  check_call(std::rename(temporary.c_str(), path.c_str()), "replace", path);
  const std::string folder = parent_of(path);
  sync_folder(folder.empty() ? "." : folder);
}

void sync_folder(const std::string& path) {
  check_call(fsync(open_folder(path).get()), "sync", path);
}

void make_folders(const std::string& path, mode_t mode) {
  int result = mkdir(path.c_str(), mode);
  if (result < 0 && errno == ENOENT && !parent_of(path).empty()) {
    make_folders(parent_of(path), mode);
    result = mkdir(path.c_str(), mode);
  }
  if (result < 0 && errno != EEXIST) {
    throw SystemError(errno, "make the folder", path);
  }
}

std::vector<FolderEntry> list_folder(int folder) {
  check_call(lseek(folder, 0, SEEK_SET), "list a folder");
  std::vector<FolderEntry> entries;
  alignas(dirent64) std::array<char, 32 * kibibyte> buffer;
  while (const ssize_t size =
             check_call(getdents64(folder, buffer.data(), buffer.size()), "list a folder")) {
    for (ssize_t at = 0; at < size;) {
      const auto* record = reinterpret_cast<const dirent64*>(&buffer[at]);
      at += record->d_reclen;
      FolderEntry entry{record->d_name, record->d_type};
      if (entry.name == "." || entry.name == "..") {
        continue;
      }
      if (entry.type == DT_UNKNOWN) {
        const auto status = status_of(folder, entry.name);
        entry.type = static_cast<unsigned char>(status ? IFTODT(status->st_mode) : 0);
      }
      entries.push_back(std::move(entry));
    }
  }
  return entries;
}

void remove_tree(const std::string& path) {
  remove_tree(AT_FDCWD, path);
}

void remove_tree(int parent, const std::string& path) {
  if (unlinkat(parent, path.c_str(), 0) == 0 || errno == ENOENT) {
    return;
  }
  // One descriptor moves down and up the tree, so depth costs neither stack nor descriptors.
  Descriptor folder = open_for_removal(parent, path);
  std::vector<std::vector<std::string>> levels{remove_leaves(folder.get())};
  while (levels.size() > 1 || !levels.back().empty()) {
    if (!levels.back().empty()) {
      folder = open_for_removal(folder.get(), levels.back().back());
      levels.push_back(remove_leaves(folder.get()));
      continue;
    }
    levels.pop_back();
    folder = open_for_removal(folder.get(), "..");
    const std::string& emptied = levels.back().back();
    check_call(unlinkat(folder.get(), emptied.c_str(), AT_REMOVEDIR), "remove", emptied);
    levels.back().pop_back();
  }
  check_call(unlinkat(parent, path.c_str(), AT_REMOVEDIR), "remove", path);
}

}  // namespace provost
