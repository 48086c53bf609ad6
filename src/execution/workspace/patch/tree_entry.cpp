#include "execution/workspace/patch/tree_entry.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <climits>

// See base/hash.cpp for why this is not the EVP interface.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::uint64_t block_size = 128 * kibibyte;

void create_symlink(const Place& place, const ByteSource& content) {
  std::string target;
  content([&](std::string_view block) {
    if (target.size() + block.size() >= PATH_MAX || block.find('\0') != std::string_view::npos) {
      throw Error(ErrorKind::invalid, "a symlink's target is too long or holds a NUL byte");
    }
    target += block;
  });
  check_call(symlinkat(target.c_str(), place.parent.get(), place.name.c_str()), "make a symlink");
}

// Set-user-id and set-group-id are dropped, as they are when a file is written to.
void inherit_permissions(int file, FileMode mode, const TreeEntry& replaced) {
  const struct stat& status = replaced.status();
  // Only root can give a file away, and others can choose only among their own groups.
  if (fchown(file, status.st_uid, status.st_gid) < 0) {
    [[maybe_unused]] const int result = fchown(file, static_cast<uid_t>(-1), status.st_gid);
  }
  mode_t permissions = status.st_mode & 0777;
  if (mode != replaced.mode()) {
    const mode_t for_each_reader = (permissions & 0444) >> 2;
    permissions =
        mode == FileMode::executable ? permissions | S_IXUSR | for_each_reader : permissions & 0666;
  }
  check_call(fchmod(file, permissions), "set a file's permissions");
}

}  // namespace

std::string blob_id_of(std::uint64_t size, const ByteSource& content) {
  SHA_CTX state;
  SHA1_Init(&state);
  const ByteSink update = [&](std::string_view block) {
    SHA1_Update(&state, block.data(), block.size());
  };
  update("blob " + std::to_string(size) + '\0');
  content(update);
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1_Final(writable_bytes(digest), &state);
  return to_hex(digest);
}

std::string blob_id_of(std::string_view content) {
  return blob_id_of(content.size(), [&](const ByteSink& sink) { sink(content); });
}

Place Place::find(int folder, const std::string& path) {
  Place place{.name = path.substr(path.rfind('/') + 1)};
  place.parent = open_beneath(folder, parent_of(path), O_PATH | O_DIRECTORY);
  return place;
}

Place Place::require(int folder, const std::string& path) {
  Place place = find(folder, path);
  if (!place.parent) {
    const int code = errno;
    throw SystemError(code, "open the folder of", printable(path));
  }
  return place;
}

TreeEntry::TreeEntry(int folder, const std::string& path) {
  const Place place = Place::find(folder, path);
  const int parent = place.parent.get();
  if (!place.parent || fstatat(parent, place.name.c_str(), &status_, AT_SYMLINK_NOFOLLOW) < 0) {
    const int code = errno;
    if (code != ENOENT && code != ENOTDIR && code != ELOOP) {
      throw SystemError(code, "look at", printable(path));
    }
    kind_ = code == ENOENT ? Kind::absent : Kind::obstructed;
  } else if (S_ISREG(status_.st_mode)) {
    // O_NONBLOCK and the second look are for a file that is swapped for a FIFO at this moment.
    file_ = open_beneath(parent, place.name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!file_ || fstat(file_.get(), &status_) < 0) {
      const int code = errno;
      throw SystemError(code, "read", printable(path));
    }
    kind_ = S_ISREG(status_.st_mode) ? Kind::file : Kind::special;
  } else if (S_ISLNK(status_.st_mode)) {
    target_ = read_link(parent, place.name);
    kind_ = Kind::symlink;
  } else {
    kind_ = S_ISDIR(status_.st_mode) ? Kind::folder : Kind::special;
  }
}

std::uint64_t TreeEntry::size() const {
  return kind_ == Kind::file ? status_.st_size : target_.size();
}

FileMode TreeEntry::mode() const {
  if (kind_ == Kind::symlink) {
    return FileMode::symlink;
  }
  return (status_.st_mode & S_IXUSR) != 0 ? FileMode::executable : FileMode::regular;
}

void TreeEntry::read(const ByteSink& sink) const {
  if (kind_ != Kind::file) {
    sink(target_);
    return;
  }
  // One byte more than expected, so that a file that has grown does not pass for what it was.
  const std::uint64_t end = size() + 1;
  for (std::uint64_t offset = 0; offset < end; offset += block_size) {
    sink(read_at(file_.get(), offset, std::min(block_size, end - offset)));
  }
}

std::string TreeEntry::bytes() const {
  std::string content;
  content.reserve(size());
  read([&](std::string_view block) { content += block; });
  return content;
}

std::optional<FileVersion> TreeEntry::version() const {
  if (!has_content()) {
    return std::nullopt;
  }
  return FileVersion{mode(), blob_id_of(size(), [&](const ByteSink& sink) { read(sink); })};
}

void create_entry(const Place& place, FileMode mode, const ByteSource& content,
                  const TreeEntry& replaced) {
  if (mode == FileMode::symlink) {
    create_symlink(place, content);
    return;
  }
  const bool inherits = replaced.kind() == TreeEntry::Kind::file;
  const mode_t fresh = mode == FileMode::executable ? 0777 : 0666;
  const Descriptor file = open_beneath(place.parent.get(), place.name, O_WRONLY | O_CREAT | O_EXCL,
                                       inherits ? 0600 : fresh);
  check_call(file.get(), "create a file");
  content([&](std::string_view block) { write_all(file.get(), block); });
  if (inherits) {
    inherit_permissions(file.get(), mode, replaced);
  }
}

void remove_empty_parents(int folder, const std::string& path) {
  for (std::string parent = parent_of(path); !parent.empty(); parent = parent_of(parent)) {
    const Place place = Place::find(folder, parent);
    if (place.parent && unlinkat(place.parent.get(), place.name.c_str(), AT_REMOVEDIR) < 0 &&
        errno != ENOENT) {
      return;
    }
  }
}

}  // namespace provost
