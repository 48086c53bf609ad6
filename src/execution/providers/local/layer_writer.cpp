#include "execution/providers/local/layer_writer.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr const char* opaque_attribute = "user.overlay.opaque";
// Up to here, each entry is synced by itself, and does not wait for others' writes to the disk.
constexpr std::size_t most_single_syncs = 32;
constexpr std::size_t block_size = 256 * kibibyte;

template <class Read>
std::string read_sized(const Read& read) {
  std::string bytes(std::max<ssize_t>(read(nullptr, 0), 0), '\0');
  if (!bytes.empty()) {
    bytes.resize(std::max<ssize_t>(read(bytes.data(), bytes.size()), 0));
  }
  return bytes;
}

bool is_kept_attribute(std::string_view name) {
  return (name.starts_with("user.") && !name.starts_with("user.overlay.")) ||
         name.starts_with("system.posix_acl_") || name == "security.capability";
}

Descriptor open_inner(int parent, const std::string& name) {
  const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  return Descriptor(check_call(openat(parent, name.c_str(), flags), "open", printable(name)));
}

// Only root can give a file away, and it only to the ids that its namespace has.
void check_handing_over(int result, const std::string& name) {
  if (result < 0 && errno != EPERM && errno != EINVAL) {
    throw SystemError(errno, "set the owner of", printable(name));
  }
}

void write_at(int file, off_t offset, std::string_view bytes) {
  check_call(lseek(file, offset, SEEK_SET), "copy a file");
  write_all(file, bytes);
}

// The kernel shares the blocks where the file system can.
void copy_range(int source, int target, off_t from, off_t end) {
  while (from < end) {
    off_t to = from;
    if (copy_file_range(source, &from, target, &to, end - from, 0) > 0) {
      continue;
    }
    const std::string block = read_at(source, from, std::min<off_t>(end - from, block_size));
    if (block.empty()) {
      return;
    }
    write_at(target, from, block);
    from += static_cast<off_t>(block.size());
  }
}

// The end of the next run of data at or after `offset`, which moves to its start.
off_t find_data(int source, off_t& offset, off_t size) {
  const off_t start = lseek(source, offset, SEEK_DATA);
  if (start < 0) {
    offset = errno == ENXIO ? size : offset;
    return size;
  }
  offset = std::min(start, size);
  const off_t hole = lseek(source, offset, SEEK_HOLE);
  return hole > offset ? std::min(hole, size) : size;
}

std::uint64_t copy_content(int source, int target, off_t size) {
  std::uint64_t copied = 0;
  for (off_t offset = 0; offset < size;) {
    const off_t end = find_data(source, offset, size);
    copy_range(source, target, offset, end);
    copied += end - offset;
    offset = end;
  }
  check_call(ftruncate(target, size), "copy a file");
  return copied;
}

// Blocks of zeros are left out, so that a hole costs nothing and counts as the zeros that it reads.
void hash_content(int file, off_t size, Sha256& hash) {
  hash.update(std::to_string(size));
  for (off_t offset = 0; offset < size;) {
    const off_t end = find_data(file, offset, size);
    if (offset == size) {
      return;
    }
    for (offset -= offset % static_cast<off_t>(block_size); offset < end; offset += block_size) {
      const std::string block = read_at(file, offset, std::min<off_t>(size - offset, block_size));
      if (block.find_first_not_of('\0') != std::string::npos) {
        hash.update(fmt::format("/{}/", offset));
        hash.update(block);
      }
    }
  }
}

}  // namespace

EntryTraits EntryTraits::read(int entry) {
  EntryTraits traits;
  check_call(fstat(entry, &traits.status), "look at a file");
  const std::string names =
      read_sized([&](char* into, std::size_t size) { return flistxattr(entry, into, size); });
  for (const std::string& name : split(names, '\0')) {
    const auto read_value = [&](char* into, std::size_t size) {
      return fgetxattr(entry, name.c_str(), into, size);
    };
    if (name == opaque_attribute) {
      traits.is_opaque = read_sized(read_value) == "y";
    } else if (is_kept_attribute(name)) {
      traits.attributes.emplace_back(name, read_sized(read_value));
    }
  }
  return traits;
}

LayerWriter::LayerWriter(const std::string& folder) : top_(open_folder(folder)) {
  make_folders(folder + "/tree");
  make_folders(folder + "/links");
  links_ = open_inner(top_.get(), "links");
  current_ = open_inner(top_.get(), "tree");
}

void LayerWriter::enter(const std::string& name, EntryTraits traits, bool hides_lower) {
  entered_.push_back({name, std::move(traits), hides_lower});
  if (hides_lower) {
    keep_folder();
  }
}

void LayerWriter::keep_folder() {
  for (; made_ < entered_.size(); ++made_) {
    make_folder(entered_[made_]);
  }
}

void LayerWriter::make_folder(const Folder& folder) {
  const auto found = status_of(current_.get(), folder.name);
  const bool is_opaque = folder.hides_lower || (found && !S_ISDIR(found->st_mode));
  if (found && is_opaque) {
    remove_tree(current_.get(), folder.name);
  }
  if (!found || is_opaque) {
    check_call(mkdirat(current_.get(), folder.name.c_str(), 0700), "make", printable(folder.name));
    ++size_.entries;
  }
  current_ = open_inner(current_.get(), folder.name);
  if (is_opaque) {
    check_call(fsetxattr(current_.get(), opaque_attribute, "y", 1, 0), "mark as opaque",
               printable(folder.name));
  }
}

void LayerWriter::leave() {
  const Folder folder = std::move(entered_.back());
  entered_.pop_back();
  if (made_ > entered_.size()) {
    --made_;
    // Its own mode may close the way out.
    const Descriptor left = std::exchange(current_, open_inner(current_.get(), ".."));
    set_traits(left.get(), folder.name, folder.traits);
    sync(left.get());
  }
}

int LayerWriter::make_room(const std::string& name) {
  keep_folder();
  remove_tree(current_.get(), name);
  ++size_.entries;
  return current_.get();
}

void LayerWriter::put_file(const std::string& name, int source, const EntryTraits& traits,
                           Sha256* hash) {
  const int folder = make_room(name);
  const struct stat& status = traits.status;
  const std::string link = status.st_nlink < 2
                               ? ""
                               : fmt::format("{}-{}-{}.{}", status.st_dev, status.st_ino,
                                             status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  if (!link.empty() && linkat(links_.get(), link.c_str(), folder, name.c_str(), 0) == 0) {
    if (hash != nullptr) {
      hash_content(source, status.st_size, *hash);
    }
    return;
  }
  const Descriptor file = open_beneath(folder, name, O_RDWR | O_CREAT | O_EXCL, 0600);
  check_call(file.get(), "make", printable(name));
  size_.bytes += copy_content(source, file.get(), status.st_size);
  if (hash != nullptr) {
    hash_content(file.get(), status.st_size, *hash);
  }
  if (!link.empty() && linkat(folder, name.c_str(), links_.get(), link.c_str(), 0) < 0 &&
      errno != EEXIST) {
    throw SystemError(errno, "link", printable(name));
  }
  set_traits(file.get(), name, traits);
  sync(file.get());
}

void LayerWriter::put_symlink(const std::string& name, const std::string& target,
                              const struct stat& status) {
  check_call(symlinkat(target.c_str(), make_room(name), name.c_str()), "make", printable(name));
  set_traits(name, status);
}

void LayerWriter::put_node(const std::string& name, const struct stat& status) {
  if (S_ISCHR(status.st_mode)) {
    put_whiteout(name);
    return;
  }
  check_call(mknodat(make_room(name), name.c_str(), status.st_mode & S_IFMT, 0), "make",
             printable(name));
  set_traits(name, status);
}

void LayerWriter::put_whiteout(const std::string& name) {
  check_call(mknodat(make_room(name), name.c_str(), S_IFCHR, 0), "mark as deleted",
             printable(name));
  // Without this, overlayfs lists the whiteouts of a folder that no other layer has.
  check_call(fsetxattr(current_.get(), "user.overlay.origin", "", 0, 0), "mark as deleted",
             printable(name));
}

// A change of owner clears set-id bits and capabilities, so it comes first.
void LayerWriter::set_traits(int entry, const std::string& name, const EntryTraits& traits) {
  const struct stat& status = traits.status;
  check_handing_over(fchown(entry, status.st_uid, status.st_gid), name);
  for (const auto& [key, value] : traits.attributes) {
    if (fsetxattr(entry, key.c_str(), value.data(), value.size(), 0) < 0 && errno != ENOTSUP) {
      check_handing_over(-1, name);
    }
  }
  check_call(fchmod(entry, status.st_mode & 07777), "set the mode of", printable(name));
  const std::array times{status.st_atim, status.st_mtim};
  check_call(futimens(entry, times.data()), "set the times of", printable(name));
}

void LayerWriter::set_traits(const std::string& name, const struct stat& status) const {
  const int folder = current_.get();
  check_handing_over(
      fchownat(folder, name.c_str(), status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW), name);
  if (!S_ISLNK(status.st_mode)) {
    check_call(fchmodat(folder, name.c_str(), status.st_mode & 07777, 0), "set the mode of",
               printable(name));
  }
  const std::array times{status.st_atim, status.st_mtim};
  check_call(utimensat(folder, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), "set the times of",
             printable(name));
}

void LayerWriter::sync(int entry) {
  if (++syncs_ <= most_single_syncs) {
    check_call(fsync(entry), "sync a copy");
  }
}

bool LayerWriter::will_sync_all() const {
  return syncs_ > most_single_syncs;
}

LayerSize LayerWriter::finish() {
  remove_tree(top_.get(), "links");
  if (size_.entries > 0) {
    sync(current_.get());
    sync(top_.get());
  }
  if (will_sync_all()) {
    check_call(syncfs(top_.get()), "sync a copy");
  }
  return size_;
}

}  // namespace provost
