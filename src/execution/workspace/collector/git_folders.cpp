#include "execution/workspace/collector/git_folders.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/workspace/patch/line_reader.h"

namespace provost {
namespace {

constexpr std::uint64_t largest_plain_file = 64 * mebibyte;
constexpr std::size_t longest_ref_value = 4 * kibibyte;
constexpr int deepest_symbolic_ref = 5;

// The folder that a one-line file such as `.git` or `commondir` names.
std::optional<std::string> folder_named_in(const std::string& file, std::string_view prefix) {
  const std::string content = read_plain_file(file).value_or("");
  std::string_view target = trim(content);
  if (!take_prefix(target, prefix) || target.empty()) {
    return std::nullopt;
  }
  return real_path(target.starts_with('/') ? std::string(target)
                                           : path_below(parent_of(file), target));
}

// Such a name cannot pass for an option, a range or a second line when it is given to git.
bool is_ref_name(std::string_view name) {
  const auto is_special = [](char letter) {
    return static_cast<unsigned char>(letter) <= ' ' ||
           std::string_view("~^:?*[\\\x7f").find(letter) != std::string_view::npos;
  };
  return name.starts_with("refs/") && !name.ends_with(".lock") &&
         name.find("..") == std::string_view::npos && name.find("@{") == std::string_view::npos &&
         std::ranges::none_of(name, is_special);
}

bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string ref_value_in(const std::string& file) {
  const std::string content = read_plain_file(file).value_or("");
  return std::string(trim(content).substr(0, longest_ref_value));
}

void add_packed_refs(const std::string& git_folder, Refs& values) {
  const std::string content = read_plain_file(git_folder + "/packed-refs").value_or("");
  for (const std::string& line : split(content, '\n')) {
    const std::size_t space = line.find(' ');
    if (space != std::string::npos && is_ref_name(line.substr(space + 1))) {
      values[line.substr(space + 1)] = line.substr(0, space);
    }
  }
}

void add_loose_refs(const std::string& git_folder, Refs& values) {
  std::vector<std::string> pending{"refs"};
  while (!pending.empty()) {
    const std::string path = std::move(pending.back());
    pending.pop_back();
    const Descriptor folder(
        open(path_below(git_folder, path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder) {
      continue;
    }
    for (const FolderEntry& entry : list_folder(folder.get())) {
      const std::string name = path_below(path, entry.name);
      if (entry.type == DT_DIR) {
        pending.push_back(name);
      } else if (is_ref_name(name)) {
        values[name] = ref_value_in(path_below(git_folder, name));
      }
    }
  }
}

}  // namespace

std::optional<GitFolders> git_folders_of(const std::string& work_tree) {
  const std::string entry = work_tree + "/.git";
  const std::optional<struct stat> status = status_of(entry + "/.");
  const std::optional<std::string> own = status ? entry : folder_named_in(entry, "gitdir: ");
  if (!own) {
    return std::nullopt;
  }
  return GitFolders{*own, folder_named_in(*own + "/commondir", "").value_or(*own)};
}

std::optional<GitFolders> base_git_folders(const WorkspaceLayers& layers) {
  const std::string& own = layers.base_git_folder;
  if (own.empty()) {
    return std::nullopt;
  }
  return GitFolders{own,
                    layers.base_git_common_folder.empty() ? own : layers.base_git_common_folder};
}

std::optional<std::string> read_plain_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) < 0 || !S_ISREG(status.st_mode) ||
      static_cast<std::uint64_t>(status.st_size) > largest_plain_file) {
    return std::nullopt;
  }
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) {
    return std::nullopt;
  }
  return read_at(file.get(), 0, status.st_size);
}

Refs read_refs(const GitFolders& folders) {
  Refs values{{"HEAD", ref_value_in(folders.own + "/HEAD")}};
  add_packed_refs(folders.common, values);
  add_loose_refs(folders.common, values);
  if (folders.own != folders.common) {
    add_loose_refs(folders.own, values);
  }
  Refs refs;
  for (const auto& [name, written] : values) {
    std::string_view value = written;
    for (int depth = 0; depth < deepest_symbolic_ref && take_prefix(value, "ref: "); ++depth) {
      const auto target = values.find(std::string(value));
      value = target == values.end() ? std::string_view() : target->second;
    }
    if (is_object_id(value)) {
      refs.emplace(name, value);
    }
  }
  return refs;
}

}  // namespace provost
