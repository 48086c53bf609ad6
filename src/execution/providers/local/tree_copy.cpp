#include "execution/providers/local/tree_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr int most_tries = 3;

// Files take their times from a clock that moves in ticks. Waits until any further change must
// give the entry another time, and returns false if that would take long.
bool await_next_tick(const timespec& changed) {
  while (true) {
    timespec clock{};
    clock_gettime(CLOCK_REALTIME_COARSE, &clock);
    if (changed.tv_sec < clock.tv_sec - 2) {
      return true;
    }
    // A time without a fraction is that of a file system which counts whole seconds.
    if (changed.tv_nsec == 0 || changed.tv_sec > clock.tv_sec + 1) {
      return false;
    }
    const auto ahead = std::chrono::seconds(changed.tv_sec - clock.tv_sec) +
                       std::chrono::nanoseconds(changed.tv_nsec - clock.tv_nsec);
    if (ahead.count() < 0 || ahead > Duration(20)) {
      return ahead.count() < 0;
    }
    std::this_thread::sleep_for(Duration(1));
  }
}

void set_content(IndexEntry& entry, const Sha256& hash) {
  std::ranges::copy(hash.raw_digest(), entry.content.begin());
}

// The entries of one folder in the earlier index, which are asked for in the order of their names.
struct EarlierEntries {
  std::uint32_t next = 0;
  std::uint32_t end = 0;
};

class TreeCopy {
 public:
  TreeCopy(TreeKind kind, const TreeIndex& earlier, LayerWriter& writer)
      : kind_(kind), earlier_(earlier), writer_(writer) {}

  TreeIndex run(const std::vector<TreeSource>& sources) && {
    EarlierEntries tops{0, static_cast<std::uint32_t>(earlier_.size())};
    for (const TreeSource& source : sources) {
      source_ = &source;
      const Descriptor parent = open_file(parent_of(source.path), O_PATH | O_DIRECTORY);
      const std::string name = source.path.substr(source.path.rfind('/') + 1);
      path_.clear();
      const auto status = status_of(parent.get(), name);
      if (!status || !copy_entry({parent.get(), name, source.name, *status}, tops)) {
        throw SystemError(errno, "copy", source.path);
      }
      while (!stack_.empty()) {
        step();
      }
    }
    delete_rest(tops);
    return std::move(index_);
  }

 private:
  struct Found {
    int folder;
    const std::string& name;
    const std::string& copy_name;
    struct stat status;
  };

  struct Level {
    std::uint32_t place = 0;  // in the index
    std::size_t path_size = 0;
    std::vector<std::string> names;  // still to visit, the next one last
    EarlierEntries earlier;
  };

  void step() {
    Level& level = stack_.back();
    path_.resize(level.path_size);
    if (level.names.empty()) {
      leave_folder();
      return;
    }
    const std::string name = std::move(level.names.back());
    level.names.pop_back();
    path_.append(path_.empty() ? "" : "/").append(name);
    const auto status = status_of(folder_.get(), name);
    if (!status && errno != ENOENT) {
      throw SystemError(errno, "look at", shown());
    }
    if (!status || is_left_out(*status)) {
      return;
    }
    // Entering a folder moves the levels.
    const std::size_t depth = stack_.size() - 1;
    EarlierEntries earlier = level.earlier;
    if (!copy_entry({folder_.get(), name, name, *status}, earlier)) {
      require_live_source();
    }
    stack_[depth].earlier = earlier;
  }

  bool is_left_out(const struct stat& status) const {
    const bool is_whiteout =
        kind_ == TreeKind::layer && S_ISCHR(status.st_mode) && status.st_rdev == 0;
    return ((S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) && !is_whiteout) ||
           (source_->leaves_out && source_->leaves_out(path_, S_ISDIR(status.st_mode)));
  }

  // False if it has gone meanwhile.
  bool copy_entry(const Found& found, EarlierEntries& earlier) {
    delete_before(earlier, found.copy_name);
    const bool is_known =
        earlier.next < earlier.end && earlier_[earlier.next].name == found.copy_name;
    const std::optional<std::uint32_t> before =
        is_known ? std::optional(earlier.next) : std::nullopt;
    const bool is_there =
        S_ISDIR(found.status.st_mode) ? enter_folder(found, before) : copy_leaf(found, before);
    if (is_there && before) {
      earlier.next = earlier_[*before].end;
    }
    return is_there;
  }

  void delete_before(EarlierEntries& earlier, const std::string& name) {
    while (earlier.next < earlier.end && earlier_[earlier.next].name < name) {
      delete_next(earlier);
    }
  }

  void delete_rest(EarlierEntries& earlier) {
    while (earlier.next < earlier.end) {
      delete_next(earlier);
    }
  }

  void delete_next(EarlierEntries& earlier) {
    writer_.put_whiteout(earlier_[earlier.next].name);
    earlier.next = earlier_[earlier.next].end;
  }

  bool is_unchanged(std::optional<std::uint32_t> before, const struct stat& status) const {
    return before && !earlier_[*before].is_unsure &&
           earlier_[*before].state == EntryState::of(status);
  }

  IndexEntry& add_entry(const std::string& name, const struct stat& status) {
    const auto end = static_cast<std::uint32_t>(index_.size() + 1);
    return index_.emplace_back(IndexEntry{name, EntryState::of(status), end});
  }

  bool enter_folder(const Found& found, std::optional<std::uint32_t> before) {
    const bool is_same = is_unchanged(before, found.status);
    const bool is_sure = is_same || await_next_tick(found.status.st_ctim);
    Descriptor inner = open_beneath(found.folder, found.name, O_RDONLY | O_DIRECTORY);
    if (!inner && has_gone()) {
      return false;
    }
    if (!inner || !status_of(inner.get(), ".")) {
      const struct stat closed = stand_in_for(found);
      add_entry(found.copy_name, found.status).is_unsure = !is_sure;
      if (!is_same) {
        writer_.enter(found.copy_name, {closed}, true);
        writer_.leave();
      }
      return true;
    }
    EntryTraits traits = EntryTraits::read(inner.get());
    const bool is_opaque = kind_ == TreeKind::layer && traits.is_opaque;
    // If it was opaque before, the earlier layers hide the rest, and their entries stay in use.
    const bool goes_on = before && S_ISDIR(earlier_[*before].state.mode) &&
                         (!is_opaque || earlier_[*before].is_opaque);
    Level level{.place = static_cast<std::uint32_t>(index_.size()), .path_size = path_.size()};
    if (goes_on) {
      level.earlier = {*before + 1, earlier_[*before].end};
    }
    const bool is_kept = !goes_on || !is_unchanged(before, traits.status);
    IndexEntry& entry = add_entry(found.copy_name, traits.status);
    entry.is_opaque = is_opaque;
    entry.is_unsure = !is_sure || entry.state != EntryState::of(found.status);
    writer_.enter(found.copy_name, std::move(traits), is_opaque && !goes_on);
    if (is_kept) {
      writer_.keep_folder();
    }
    for (FolderEntry& listed : list_folder(inner.get())) {
      level.names.push_back(std::move(listed.name));
    }
    std::ranges::sort(level.names, std::greater<>());
    level.names.erase(std::ranges::unique(level.names).begin(), level.names.end());
    stack_.push_back(std::move(level));
    folder_ = std::move(inner);
    return true;
  }

  void leave_folder() {
    delete_rest(stack_.back().earlier);
    writer_.leave();
    index_[stack_.back().place].end = static_cast<std::uint32_t>(index_.size());
    stack_.pop_back();
    if (stack_.empty()) {
      return;
    }
    folder_ = Descriptor(openat(folder_.get(), "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const auto status = folder_ ? status_of(folder_.get(), "") : std::nullopt;
    if (!status || status->st_ino != index_[stack_.back().place].state.inode) {
      throw Error(ErrorKind::conflict, shown() + " was moved while it was being copied; try again");
    }
  }

  bool copy_leaf(const Found& found, std::optional<std::uint32_t> before) {
    if (is_unchanged(before, found.status)) {
      add_entry(found.copy_name, found.status).content = earlier_[*before].content;
      return true;
    }
    if (S_ISREG(found.status.st_mode)) {
      return copy_file(found);
    }
    Sha256 hash;
    const bool is_sure = await_next_tick(found.status.st_ctim);
    if (S_ISLNK(found.status.st_mode)) {
      const std::optional<std::string> target = read_target(found);
      if (!target) {
        return false;
      }
      hash.update(*target);
      writer_.put_symlink(found.copy_name, *target, found.status);
    } else {
      writer_.put_node(found.copy_name, found.status);
    }
    IndexEntry& entry = add_entry(found.copy_name, found.status);
    entry.is_unsure = !is_sure;
    set_content(entry, hash);
    return true;
  }

  static std::optional<std::string> read_target(const Found& found) {
    try {
      return read_link(found.folder, found.name);
    } catch (const SystemError& error) {
      if (error.code() != ENOENT && error.code() != EINVAL) {
        throw;
      }
      return std::nullopt;
    }
  }

  bool copy_file(const Found& found) {
    // O_NONBLOCK is for a file that is swapped for a FIFO at this moment.
    const Descriptor file =
        open_beneath(found.folder, found.name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!file && has_gone()) {
      return false;
    }
    if (!file) {
      writer_.put_node(found.copy_name, stand_in_for(found));
      add_entry(found.copy_name, found.status);
      return true;
    }
    for (int tries = 1;; ++tries) {
      const EntryTraits traits = EntryTraits::read(file.get());
      if (!S_ISREG(traits.status.st_mode)) {
        return false;
      }
      const bool is_sure = await_next_tick(traits.status.st_ctim);
      // A write to a mapped page changes the file's times only if the page has been written out.
      if (kind_ == TreeKind::host_folder || !writer_.will_sync_all()) {
        sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
      }
      Sha256 hash;
      writer_.put_file(found.copy_name, file.get(), traits,
                       kind_ == TreeKind::host_folder ? &hash : nullptr);
      const auto after = status_of(file.get(), "");
      const bool was_still = after && EntryState::of(*after) == EntryState::of(traits.status);
      if (!was_still) {
        require_live_source();
      }
      if (was_still || tries == most_tries) {
        IndexEntry& entry = add_entry(found.copy_name, traits.status);
        entry.is_unsure = !is_sure || !was_still;
        set_content(entry, hash);
        return true;
      }
    }
  }

  static bool has_gone() {
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENXIO;
  }

  // For an entry that could not be opened.
  struct stat stand_in_for(const Found& found) const {
    if (errno != EACCES || kind_ != TreeKind::host_folder || stack_.empty()) {
      throw SystemError(errno, "read", shown());
    }
    struct stat closed = found.status;
    closed.st_mode &= S_IFMT;
    return closed;
  }

  void require_live_source() const {
    if (kind_ == TreeKind::layer) {
      throw Error(ErrorKind::conflict, shown() + " changed while it was being copied; try again");
    }
  }

  std::string shown() const {
    return abbreviate(printable(path_.empty() ? source_->path : source_->path + "/" + path_), 512);
  }

  TreeKind kind_;
  const TreeIndex& earlier_;
  LayerWriter& writer_;
  TreeIndex index_;
  const TreeSource* source_ = nullptr;
  std::string path_;   // of the entry at hand, in its source
  Descriptor folder_;  // the innermost of the stack
  std::vector<Level> stack_;
};

}  // namespace

TreeIndex copy_trees(std::vector<TreeSource> sources, TreeKind kind, const TreeIndex& earlier,
                     LayerWriter& writer) {
  std::ranges::sort(sources, {}, &TreeSource::name);
  return TreeCopy(kind, earlier, writer).run(sources);
}

}  // namespace provost
