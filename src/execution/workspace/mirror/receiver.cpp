#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <unordered_set>

#include "base/error.h"
#include "base/files.h"
#include "base/frame.h"
#include "base/text.h"
#include "execution/workspace/mirror/mirror.h"

namespace provost {
namespace {

constexpr std::size_t most_names_in_folder = 10'000'000;

void require_sense(bool holds) {
  if (!holds) {
    throw Error("the changed files came in a form that makes no sense");
  }
}

std::string checked_name(std::string_view name) {
  require_sense(!name.empty() && name != "." && name != ".." &&
                name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos);
  return std::string(name);
}

std::int64_t take_number(std::string_view& bytes) {
  std::uint64_t ordered = 0;
  require_sense(bytes.size() >= sizeof ordered);
  std::memcpy(&ordered, bytes.data(), sizeof ordered);
  bytes.remove_prefix(sizeof ordered);
  require_sense(be64toh(ordered) <= INT64_MAX);
  return static_cast<std::int64_t>(be64toh(ordered));
}

class Receiver {
 public:
  explicit Receiver(const MirrorRequest& request) : request_(request) {}

  bool is_done() const { return is_done_; }

  void handle(const Frame& frame) {
    const auto type = frame.type_as<MirrorFrame>();
    const bool is_in_file = type == MirrorFrame::data || type == MirrorFrame::close;
    const bool is_outermost = type == MirrorFrame::top || type == MirrorFrame::done;
    require_sense(!is_done_ && is_in_file == static_cast<bool>(file_) &&
                  is_outermost == path_.empty());
    switch (type) {
      case MirrorFrame::top:
        require_sense(frame.channel < request_.folders.size());
        path_.push_back({open_folder(request_.folders[frame.channel])});
        break;
      case MirrorFrame::enter:
        enter(checked_name(frame.payload), frame.channel & 01777);
        break;
      case MirrorFrame::leave:
        leave();
        break;
      case MirrorFrame::names:
        for (std::string& name : split(frame.payload, '\0')) {
          names_.insert(std::move(name));
        }
        require_sense(names_.size() <= most_names_in_folder);
        break;
      case MirrorFrame::prune:
        prune();
        break;
      case MirrorFrame::file:
        begin_file(checked_name(frame.payload), frame.channel & 0777);
        break;
      case MirrorFrame::data:
        add_data(frame.payload);
        break;
      case MirrorFrame::close:
        end_file(frame.payload);
        break;
      case MirrorFrame::link:
        make_link(frame.payload);
        break;
      default:
        require_sense(type == MirrorFrame::done);
        is_done_ = true;
    }
  }

 private:
  struct Level {
    Descriptor folder;
    std::optional<mode_t> mode;  // set last, since it may forbid writing
  };

  int folder() const { return path_.back().folder.get(); }

  void enter(const std::string& name, mode_t mode) {
    require_sense(path_.size() <= deepest_mirrored_folder);
    const std::optional<struct stat> status = status_of(folder(), name);
    const bool is_there = status && S_ISDIR(status->st_mode);
    if (!is_there) {
      remove_tree(folder(), name);
      check_call(mkdirat(folder(), name.c_str(), 0700), "make the folder", printable(name));
    }
    Descriptor entered = open_beneath(folder(), name, O_RDONLY | O_DIRECTORY);
    check_call(entered.get(), "enter", printable(name));
    const bool has_mode = is_there && (status->st_mode & 01777) == mode;
    path_.push_back({std::move(entered), has_mode ? std::nullopt : std::optional(mode)});
  }

  void leave() {
    if (const std::optional<mode_t> mode = path_.back().mode) {
      check_call(fchmod(folder(), *mode), "set the mode of a folder");
    }
    path_.pop_back();
  }

  // What was never sent, such as a socket, is not missed.
  void prune() {
    for (const FolderEntry& entry : list_folder(folder())) {
      const bool is_mirrored = entry.type == DT_DIR || entry.type == DT_REG || entry.type == DT_LNK;
      if (is_mirrored && !names_.contains(entry.name)) {
        remove_tree(folder(), entry.name);
      }
    }
    names_ = {};
  }

  void begin_file(const std::string& name, mode_t mode) {
    constexpr int flags = O_WRONLY | O_CREAT | O_EXCL;
    file_ = open_beneath(folder(), name, flags, 0600);
    if (!file_ && errno == EEXIST) {
      remove_tree(folder(), name);
      file_ = open_beneath(folder(), name, flags, 0600);
    }
    check_call(file_.get(), "write", printable(name));
    check_call(fchmod(file_.get(), mode), "set the mode of", printable(name));
  }

  void add_data(std::string_view payload) {
    check_call(lseek(file_.get(), take_number(payload), SEEK_SET), "write a file");
    write_all(file_.get(), payload);
  }

  void end_file(std::string_view payload) {
    constexpr std::int64_t per_second = 1'000'000'000;
    check_call(ftruncate(file_.get(), take_number(payload)), "write a file");
    const std::int64_t time = take_number(payload);
    const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {time / per_second, time % per_second}}};
    check_call(futimens(file_.get(), times.data()), "set the time of a file");
    file_.close();
  }

  void make_link(std::string_view payload) {
    const std::size_t end = payload.find('\0');
    require_sense(end != std::string_view::npos);
    const std::string name = checked_name(payload.substr(0, end));
    remove_tree(folder(), name);
    check_call(symlinkat(std::string(payload.substr(end + 1)).c_str(), folder(), name.c_str()),
               "make the symlink", printable(name));
  }

  const MirrorRequest& request_;
  std::vector<Level> path_;
  std::unordered_set<std::string> names_;
  Descriptor file_;
  bool is_done_ = false;
};

}  // namespace

void receive_mirror(const MirrorRequest& request, int input) {
  Receiver receiver(request);
  FrameDecoder decoder;
  while (decoder.feed_from(input)) {
    while (const std::optional<Frame> frame = decoder.next()) {
      receiver.handle(*frame);
    }
  }
  if (!receiver.is_done()) {
    throw Error("the changed files were cut short");
  }
}

}  // namespace provost
