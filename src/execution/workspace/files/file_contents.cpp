#include "execution/workspace/files/file_contents.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "execution/workspace/files/entries.h"
#include "execution/workspace/files/place.h"
#include "execution/workspace/files/staged_file.h"

namespace provost {
namespace {

constexpr std::size_t largest_edited_file = 64 * mebibyte;
constexpr std::size_t block_size = 256 * kibibyte;

void require_regular(const struct stat& status, const std::string& path) {
  if (!S_ISREG(status.st_mode)) {
    throw Error(ErrorKind::conflict,
                path + (S_ISDIR(status.st_mode) ? " is a folder" : " is no regular file"));
  }
}

// Opening a FIFO would otherwise wait for a writer.
Descriptor open_regular(const std::string& path) {
  Descriptor file(check_call(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "read", path));
  require_regular(status_of(file.get(), "").value(), path);
  return file;
}

void replace_file(const FileAction& action, const std::function<void(StagedFile&)>& fill) {
  const std::string path = real_path(action.path).value_or(action.path);
  std::optional<struct stat> old = status_of(path);
  if (old && S_ISLNK(old->st_mode)) {
    throw Error(ErrorKind::not_found, action.path + " is a symlink that leads nowhere");
  }
  if (action.path.ends_with('/')) {
    throw Error(ErrorKind::conflict, action.path + " names a folder");
  }
  if (old) {
    require_regular(*old, action.path);
    check_call(access(path.c_str(), W_OK), "write", action.path);
  }
  const FilePlace place = FilePlace::make_way_to(path);
  StagedFile file(place.folder.get(), place.name, action.path);
  fill(file);
  set_attributes(file.descriptor(), action.attributes, action.path);
  if (old) {
    // Only root can, and anybody else's new file is rightly its own.
    [[maybe_unused]] const int kept = fchown(file.descriptor(), old->st_uid, old->st_gid);
  }
  const mode_t usual = old ? old->st_mode & 0777 : 0644;
  file.commit(action.mode.empty() ? usual
                                  : static_cast<mode_t>(std::stoul(action.mode, nullptr, 8)));
  // Whoever watches has seen no write under this name. Setting only this time counts as one.
  const std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_NOW}}};
  utimensat(place.folder.get(), place.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

std::string with_crlf(std::string_view text) {
  std::string converted;
  for (const char letter : text) {
    if (letter == '\n' && !converted.ends_with('\r')) {
      converted += '\r';
    }
    converted += letter;
  }
  return converted;
}

bool has_crlf_lines(std::string_view text) {
  const std::size_t first = text.find('\n');
  return first != std::string_view::npos && first > 0 && text[first - 1] == '\r';
}

// memmem takes linear time, whatever the texts.
std::size_t find_in(std::string_view text, std::string_view part, std::size_t from = 0) {
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

std::size_t count_in(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = find_in(text, part); at != std::string_view::npos;
       at = find_in(text, part, at + part.size())) {
    ++count;
  }
  return count;
}

}  // namespace

void read_out_file(const FileAction& action, int output) {
  const Descriptor file = open_regular(action.path);
  check_call(lseek(file.get(), static_cast<off_t>(action.offset), SEEK_SET), "read", action.path);
  std::string block(block_size, '\0');
  for (std::uint64_t left = action.size.value_or(std::numeric_limits<std::uint64_t>::max());
       left > 0;) {
    const std::size_t count =
        read_some(file.get(), std::span(block).first(std::min<std::uint64_t>(left, block_size)));
    if (count == 0) {
      return;
    }
    write_all(output, {block.data(), count});
    left -= count;
  }
}

void write_file_from(const FileAction& action, int input) {
  replace_file(action, [&](StagedFile& file) {
    Sha256 hash;
    std::uint64_t size = 0;
    read_blocks(input, [&](std::string_view block) {
      hash.update(action.content_hash.empty() ? std::string_view() : block);
      size += block.size();
      file.write(block);
    });
    if (action.size && *action.size != size) {
      throw Error(ErrorKind::conflict, fmt::format("{} bytes arrived and not {}; {} is unchanged",
                                                   size, *action.size, action.path));
    }
    if (!action.content_hash.empty() && action.content_hash != hash.hash()) {
      throw Error(ErrorKind::conflict, fmt::format("what arrived has the hash {}; {} is unchanged",
                                                   hash.hash(), action.path));
    }
  });
}

void edit_file(const FileAction& action) {
  const std::string text =
      read_to_end(open_regular(action.path).get(), largest_edited_file, action.path);
  if (!action.content_hash.empty() && action.content_hash != sha256(text)) {
    throw Error(ErrorKind::conflict, action.path + " has changed; its hash is " + sha256(text));
  }
  const bool uses_crlf =
      has_crlf_lines(text) && find_in(text, with_crlf(action.old_text)) != std::string::npos;
  const std::string old_text = uses_crlf ? with_crlf(action.old_text) : action.old_text;
  const std::string new_text = uses_crlf ? with_crlf(action.new_text) : action.new_text;
  const std::size_t count = count_in(text, old_text);
  if (count == 0) {
    throw Error(ErrorKind::conflict, "the text to replace is not in " + action.path);
  }
  if (count > 1 && !action.all) {
    throw Error(ErrorKind::conflict,
                fmt::format("the text to replace is in {} {} times; give more of what is around "
                            "it, or replace all",
                            action.path, count));
  }
  replace_file(action, [&](StagedFile& file) {
    std::string block;
    std::size_t from = 0;
    for (std::size_t at = find_in(text, old_text); at != std::string::npos;
         at = find_in(text, old_text, from)) {
      block.append(text, from, at - from).append(new_text);
      from = at + old_text.size();
      if (block.size() >= block_size) {
        file.write(std::exchange(block, {}));
      }
    }
    file.write(block.append(text, from));
  });
}

}  // namespace provost
