#include "guest/disk_meter.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "execution/workspace/mirror/opened_up.h"
#include "guest/processes.h"

namespace provost {
namespace {

// Every file counts for at least this, so that empty files cannot use up the disk's inodes.
constexpr std::int64_t smallest_charge = 4096;
// Folders that the environment starts with, and the file that RLIMIT_FSIZE stopped at the limit,
// must leave a command able to clean up.
constexpr std::int64_t slack = mebibyte;
constexpr std::size_t deepest_folder = 900;
constexpr std::int64_t beyond_any_limit = std::int64_t{1} << 52;
constexpr std::chrono::seconds shortest_pause(2);

struct statfs file_system_of(int descriptor) {
  struct statfs file_system{};
  check_call(fstatfs(descriptor, &file_system), "measure the disk");
  return file_system;
}

}  // namespace

class DiskMeter::Tally {
 public:
  Tally(int top, const std::vector<std::string>& others) {
    enter(top, ".", status_of(top, ""));
    for (const std::string& other : others) {
      enter(AT_FDCWD, other, status_of(other));
    }
  }

  std::int64_t total() const { return total_; }
  Clock::time_point started() const { return started_; }

  // True when no folder is left.
  bool add_files_until(Clock::time_point pause_at) {
    while (!path_.empty() && Clock::now() < pause_at) {
      Level& level = path_.back();
      if (level.entries.empty()) {
        path_.pop_back();
        continue;
      }
      const FolderEntry entry = std::move(level.entries.back());
      level.entries.pop_back();
      if (const auto status = status_of(level.folder.get(), entry.name)) {
        add(*status);
        enter(level.folder.get(), entry.name, status);
      }
    }
    return path_.empty();
  }

  // Files that were deleted but are still open are in no folder.
  void add_deleted_files(const std::string& process) {
    const Descriptor open_files(open((process + "/fd").c_str(), O_RDONLY | O_CLOEXEC));
    for (const FolderEntry& entry : entries_of(open_files.get())) {
      const std::string link = process + "/fd/" + entry.name;
      struct stat status{};
      struct statfs file_system{};
      if (stat(link.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0 &&
          statfs(link.c_str(), &file_system) == 0 && file_system.f_type != TMPFS_MAGIC) {
        add(status);
      }
    }
  }

 private:
  struct Level {
    OpenedUp folder;
    std::vector<FolderEntry> entries;  // not yet counted
  };

  void enter(int parent, const std::string& name, const std::optional<struct stat>& status) {
    if (!status || !S_ISDIR(status->st_mode)) {
      return;
    }
    if (path_.size() > deepest_folder) {
      total_ = beyond_any_limit;
      return;
    }
    try {
      OpenedUp folder(parent, name, status->st_mode);
      std::vector<FolderEntry> entries = entries_of(folder.get());
      path_.push_back({std::move(folder), std::move(entries)});
    } catch (const SystemError&) {
      return;  // it has gone
    }
  }

  // Commands go on working meanwhile, so a folder may vanish at any point.
  static std::vector<FolderEntry> entries_of(int folder) {
    try {
      return list_folder(folder);
    } catch (const SystemError&) {
      return {};
    }
  }

  void add(const struct stat& status) {
    const bool is_shared = !S_ISDIR(status.st_mode) && status.st_nlink != 1;
    if (!is_shared || seen_.insert(status.st_ino).second) {
      total_ += std::max<std::int64_t>(status.st_blocks * 512, smallest_charge);
    }
  }

  Clock::time_point started_ = Clock::now();
  std::vector<Level> path_;
  std::int64_t total_ = 0;
  std::set<ino_t> seen_;
};

DiskMeter::DiskMeter(const GuestSettings& settings)
    : storage_(open_folder(settings.storage_folder)),
      other_storage_(settings.other_storage),
      limit_(static_cast<std::int64_t>(settings.disk_limit)),
      must_measure_(settings.measure_disk),
      last_free_(free_space()),
      next_measurement_(Clock::now() + shortest_pause) {}

DiskMeter::~DiskMeter() = default;

DiskLevel DiskMeter::check(Look look) {
  if (!must_measure_) {
    const struct statfs storage = file_system_of(storage_.get());
    return storage.f_bavail == 0 || storage.f_ffree == 0 ? DiskLevel::full : DiskLevel::has_room;
  }
  if (may_be_nearly_full() || look == Look::thorough ||
      (look == Look::quick && Clock::now() >= next_measurement_)) {
    tally_.reset();
    measure_until(Clock::time_point::max());
  }
  return level();
}

DiskLevel DiskMeter::level() const {
  if (measured_ < limit_) {
    return DiskLevel::has_room;
  }
  return measured_ > limit_ + slack ? DiskLevel::overrun : DiskLevel::full;
}

bool DiskMeter::is_far_over() const {
  return measured_ > 2 * (limit_ + slack);
}

// Space that others free hides growth, but only within one interval, and not from the next regular
// measurement.
bool DiskMeter::may_be_nearly_full() {
  const std::int64_t free_now = free_space();
  growth_ += std::max<std::int64_t>(std::exchange(last_free_, free_now) - free_now, 0);
  return measured_ + std::max(growth_, written_) + slack >= limit_;
}

bool DiskMeter::measure_until(Clock::time_point pause_at) {
  if (!tally_) {
    tally_ = std::make_unique<Tally>(storage_.get(), other_storage_);
    growth_before_tally_ = growth_;
    written_before_tally_ = written_;
  }
  if (!tally_->add_files_until(pause_at)) {
    return false;
  }
  for (const pid_t pid : list_processes()) {
    tally_->add_deleted_files(folder_of_process(pid));
  }
  const std::unique_ptr<Tally> tally = std::move(tally_);
  measured_ = tally->total();
  growth_ -= growth_before_tally_;
  written_ -= written_before_tally_;
  next_measurement_ =
      tally->started() +
      std::max<Clock::duration>(shortest_pause, 50 * (Clock::now() - tally->started()));
  return true;
}

std::int64_t DiskMeter::free_space() const {
  const struct statfs disk = file_system_of(storage_.get());
  return static_cast<std::int64_t>((disk.f_bfree * disk.f_bsize) +
                                   (disk.f_ffree * smallest_charge));
}

}  // namespace provost
