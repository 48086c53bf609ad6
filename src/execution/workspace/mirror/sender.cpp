#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/frame.h"
#include "base/numbers.h"
#include "base/text.h"
#include "execution/workspace/mirror/mirror.h"
#include "execution/workspace/mirror/opened_up.h"

namespace provost {
namespace {

constexpr std::size_t mirror_block = 256 * kibibyte;
constexpr std::uint64_t least_space = 4 * kibibyte;

std::int64_t nanoseconds_of(const timespec& time) {
  constexpr std::int64_t per_second = 1'000'000'000;
  constexpr std::int64_t most_seconds = (INT64_MAX / per_second) - 1;
  return (std::clamp<std::int64_t>(time.tv_sec, 0, most_seconds) * per_second) + time.tv_nsec;
}

std::string eight_bytes(std::uint64_t number) {
  const std::uint64_t ordered = htobe64(number);
  return {reinterpret_cast<const char*>(&ordered), sizeof ordered};
}

std::uint64_t hash_with(std::uint64_t earlier, std::string_view bytes) {
  return std::hash<std::string>()(eight_bytes(earlier).append(bytes));
}

// A sorted list of marks. An entry whose mark is in it has the same path, inode and ctime as it
// had.
std::vector<std::uint64_t> read_index(const std::string& file) {
  const std::optional<struct stat> status = status_of(file);
  const bool is_usable = status && S_ISREG(status->st_mode) && access(file.c_str(), R_OK) == 0;
  const std::string bytes = is_usable ? read_file(file, gibibyte) : "";
  std::vector<std::uint64_t> marks(bytes.size() / sizeof(std::uint64_t));
  if (!marks.empty()) {
    std::memcpy(marks.data(), bytes.data(), marks.size() * sizeof(std::uint64_t));
  }
  return marks;
}

// Or a change within the same tick of the kernel's clock would keep its ctime.
void wait_until_past(std::int64_t change_time) {
  for (int tries = 0; tries < 50; ++tries) {
    timespec coarse{};
    clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
    if (nanoseconds_of(coarse) > change_time) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

// A write through a shared mapping need not change a file's ctime.
std::set<ino_t> mapped_for_writing() {
  std::set<ino_t> inodes;
  for (const FolderEntry& process : list_folder(open_folder("/proc").get())) {
    std::ifstream maps("/proc/" + process.name + "/maps");
    for (std::string line; std::getline(maps, line);) {
      if (const std::vector<std::string> fields = split(line, ' ');
          fields.size() > 4 && fields[1].ends_with('s') && fields[1][1] == 'w') {
        inodes.insert(parse_number<ino_t>(fields[4]).value_or(0));
      }
    }
  }
  return inodes;
}

class Sender {
 public:
  Sender(const MirrorRequest& request, const MirrorSink& output)
      : request_(request), output_(output), known_(read_index(request.index)) {}

  std::uint64_t run() {
    for (std::uint32_t place = 0; place < request_.folders.size(); ++place) {
      const std::string& top = request_.folders[place];
      put(MirrorFrame::top, place);
      announced_ = 1;
      enter(AT_FDCWD, top, status_of(top).value().st_mode, hash_with(0, top), true);
      while (!path_.empty()) {
        step();
      }
    }
    if (!request_.next_index.empty()) {
      write_index();
    }
    put(MirrorFrame::done);
    flush();
    return space_;
  }

 private:
  struct Level {
    OpenedUp folder;
    std::string name;
    mode_t mode = 0;
    std::uint64_t path_hash = 0;
    std::vector<FolderEntry> entries;  // not yet visited
  };

  void enter(int parent, const std::string& name, mode_t mode, std::uint64_t path_hash,
             bool differs) {
    if (path_.size() > deepest_mirrored_folder) {
      throw Error("folders are nested more than " + std::to_string(deepest_mirrored_folder) +
                  " deep");
    }
    OpenedUp folder(parent, name, mode);
    std::vector<FolderEntry> entries = list_folder(folder.get());
    std::erase_if(entries, [](const FolderEntry& entry) {
      return entry.type != DT_DIR && entry.type != DT_REG && entry.type != DT_LNK;
    });
    std::ranges::sort(entries, {}, &FolderEntry::name);
    path_.push_back({std::move(folder), name, mode, path_hash, std::move(entries)});
    if (differs) {
      send_names();
    }
  }

  void step() {
    Level& level = path_.back();
    if (level.entries.empty()) {
      path_.pop_back();
      if (announced_ > path_.size()) {
        announced_ = path_.size();
        put(MirrorFrame::leave);
      }
      return;
    }
    const std::string name = std::move(level.entries.back().name);
    level.entries.pop_back();
    const int folder = level.folder.get();
    const std::optional<struct stat> status = status_of(folder, name);
    if (!status) {
      throw SystemError(errno, "look at", printable(name));
    }
    const std::uint64_t path_hash = hash_with(level.path_hash, name);
    const bool differs = note(path_hash, *status);
    if (S_ISDIR(status->st_mode)) {
      enter(folder, name, status->st_mode, path_hash, differs);
    } else if (differs && S_ISREG(status->st_mode)) {
      send_file(OpenedUp(folder, name, status->st_mode), name, *status);
    } else if (differs) {
      announce_path();
      put(MirrorFrame::link, 0, name + '\0' + read_link(folder, name));
    }
  }

  // Whether it is to be sent.
  bool note(std::uint64_t path_hash, const struct stat& status) {
    const std::int64_t change_time = nanoseconds_of(status.st_ctim);
    const std::uint64_t mark =
        hash_with(path_hash, eight_bytes(status.st_ino) + eight_bytes(change_time));
    latest_change_ = std::max(latest_change_, change_time);
    if (!S_ISREG(status.st_mode) || !mapped_.contains(status.st_ino)) {
      marks_.push_back(mark);
    }
    const bool differs = output_ && !std::ranges::binary_search(known_, mark);
    space_ += differs ? least_space : 0;
    return differs;
  }

  // A folder is named only once something in it differs.
  void announce_path() {
    for (; announced_ < path_.size(); ++announced_) {
      put(MirrorFrame::enter, path_[announced_].mode & 07777, path_[announced_].name);
    }
  }

  void send_names() {
    announce_path();
    std::string batch;
    for (const FolderEntry& entry : path_.back().entries) {
      batch.append(entry.name).push_back('\0');
      if (batch.size() >= mirror_block) {
        put(MirrorFrame::names, 0, std::exchange(batch, {}));
      }
    }
    put(MirrorFrame::names, 0, batch);
    put(MirrorFrame::prune);
  }

  void send_file(const OpenedUp& file, const std::string& name, const struct stat& status) {
    announce_path();
    put(MirrorFrame::file, status.st_mode & 07777, name);
    for (off_t offset = 0; offset < status.st_size;) {
      const off_t data = lseek(file.get(), offset, SEEK_DATA);
      if (data < 0 && errno == ENXIO) {
        break;
      }
      offset = std::max(offset, data);
      const off_t hole = lseek(file.get(), offset, SEEK_HOLE);
      const off_t end = hole > offset ? hole : status.st_size;
      const std::string bytes =
          read_at(file.get(), offset, std::min<std::uint64_t>(mirror_block, end - offset));
      if (bytes.empty()) {
        break;
      }
      put(MirrorFrame::data, 0, eight_bytes(offset) + bytes);
      offset += std::ssize(bytes);
      space_ += bytes.size();
    }
    put(MirrorFrame::close, 0,
        eight_bytes(status.st_size) + eight_bytes(nanoseconds_of(status.st_mtim)));
  }

  void write_index() {
    std::ranges::sort(marks_);
    chmod(parent_of(request_.next_index).c_str(), 0755);  // a command may have closed it
    write_file(request_.next_index, {reinterpret_cast<const char*>(marks_.data()),
                                     marks_.size() * sizeof(std::uint64_t)});
    if (!request_.index.empty()) {
      unlink(request_.index.c_str());
    }
    wait_until_past(latest_change_);
  }

  void put(MirrorFrame type, std::uint32_t number = 0, std::string_view payload = {}) {
    append_frame(unsent_, {static_cast<std::uint8_t>(type), number, payload});
    if (unsent_.size() >= mirror_block) {
      flush();
    }
  }

  void flush() {
    if (output_) {
      output_(unsent_);
    }
    unsent_.clear();
  }

  const MirrorRequest& request_;
  const MirrorSink& output_;
  std::vector<std::uint64_t> known_;
  std::vector<std::uint64_t> marks_;
  std::set<ino_t> mapped_ = request_.next_index.empty() ? std::set<ino_t>() : mapped_for_writing();
  std::int64_t latest_change_ = 0;
  std::vector<Level> path_;
  std::size_t announced_ = 0;  // of those levels
  std::string unsent_;
  std::uint64_t space_ = 0;
};

}  // namespace

std::uint64_t send_mirror(const MirrorRequest& request, const MirrorSink& output) {
  return Sender(request, output).run();
}

}  // namespace provost
