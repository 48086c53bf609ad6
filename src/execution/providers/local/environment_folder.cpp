#include "execution/providers/local/environment_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/providers/local/cgroup.h"

namespace provost {

bool EnvironmentFolder::exists() const {
  return status_of(path_).has_value();
}

bool EnvironmentFolder::holds_files() const {
  return status_of(files() + "/changes").has_value();
}

void EnvironmentFolder::create(const std::vector<std::string>& cgroups) const {
  make_folders(path_);
  // A volatile overlay refuses to mount on its earlier work folder.
  remove_tree(files() + "/work");
  std::string lines;
  for (const std::string& cgroup : cgroups) {
    lines += "cgroup " + cgroup + "\n";
  }
  note(lines);
}

void EnvironmentFolder::move_to(const EnvironmentFolder& destination) const {
  check_call(std::rename(path_.c_str(), destination.path_.c_str()), "move", path_);
}

Time EnvironmentFolder::note_mount() const {
  const std::vector<std::string> times = noted("mounted");
  if (const std::optional<Time> first = times.empty() ? std::nullopt : parse_time(times.front())) {
    return *first;
  }
  const Time time = now();
  note("mounted " + format_time(time) + "\n");
  return time;
}

void EnvironmentFolder::make_files_folder(uid_t owner, gid_t group) const {
  make_folders(files());
  check_call(chown(files().c_str(), owner, group), "hand over", files());
}

void EnvironmentFolder::note_guest(const Process& guest) const {
  note("guest " + guest.identity() + "\n");
}

void EnvironmentFolder::note_cgroup(const std::string& cgroup) const {
  note("cgroup " + cgroup + "\n");
}

void EnvironmentFolder::release_host() const {
  for (const std::string& identity : noted("guest")) {
    if (const std::optional<Process> guest = Process::find(identity)) {
      guest->kill_and_wait();
    }
  }
  for (const std::string& cgroup : noted("cgroup")) {
    remove_cgroup(cgroup);
  }
}

void EnvironmentFolder::sync() const {
  if (exists()) {
    check_call(syncfs(open_folder(path_).get()), "sync", path_);
  }
}

void EnvironmentFolder::remove() const {
  remove_tree(path_);
}

std::vector<std::string> EnvironmentFolder::noted(std::string_view kind) const {
  std::vector<std::string> values;
  const std::string prefix = std::string(kind) + " ";
  const std::string text = read_file_if_present(note_file()).value_or("");
  // A line that a crash cut short could name something else.
  for (const std::string& line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    if (line.starts_with(prefix)) {
      values.push_back(line.substr(prefix.size()));
    }
  }
  return values;
}

void EnvironmentFolder::note(const std::string& lines) const {
  write_all(open_file(note_file(), O_WRONLY | O_CREAT | O_APPEND).get(), lines);
}

}  // namespace provost
