#include "harness/templates/build_inputs.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr int deepest_folder = 128;

class TreeHasher {
 public:
  explicit TreeHasher(const std::function<void()>& check) : check_(check) {}

  // `path` is for messages.
  std::string hash(int parent, const std::string& name, const std::string& path, int depth) const {
    check_();
    const std::optional<struct stat> status = status_of(parent, name);
    if (status && S_ISLNK(status->st_mode)) {
      return "link " + sha256(read_link(parent, name));
    }
    if (status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode)) {
      refuse_input("cannot copy " + printable(path) + ": it is a socket, a device or a pipe");
    }
    const Descriptor file(
        openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file || !status) {
      refuse_input(SystemError(errno, "copy", printable(path)).what());
    }
    return std::to_string(status->st_mode) + " " +
           (S_ISDIR(status->st_mode) ? hash_folder(file.get(), path, depth)
                                     : hash_file(file.get()));
  }

 private:
  std::string hash_file(int file) const {
    Sha256 content;
    read_blocks(file, [&](std::string_view bytes) {
      content.update(bytes);
      check_();
    });
    return content.hash();
  }

  std::string hash_folder(int folder, const std::string& path, int depth) const {
    if (depth == deepest_folder) {
      refuse_input("cannot copy folders that are nested more than " +
                   std::to_string(deepest_folder) + " deep");
    }
    std::vector<FolderEntry> entries = list_folder(folder);
    std::ranges::sort(entries, {}, &FolderEntry::name);
    Sha256 content;
    for (const FolderEntry& entry : entries) {
      content.update(entry.name + "/");
      content.update(hash(folder, entry.name, path_below(path, entry.name), depth + 1));
    }
    return content.hash();
  }

  const std::function<void()>& check_;
};

std::size_t length_of_name(std::string_view text) {
  const auto is_letter = [](char one) {
    return one == '_' || std::isalnum(static_cast<unsigned char>(one)) != 0;
  };
  return std::ranges::find_if_not(text, is_letter) - text.begin();
}

}  // namespace

std::string hash_tree(const std::string& path, const std::function<void()>& check) {
  return sha256(TreeHasher(check).hash(AT_FDCWD, real_path(path).value_or(path), path, 0));
}

std::string expand_variables(std::string_view text, const std::map<std::string, std::string>& env) {
  std::string expanded;
  for (std::size_t sign = text.find('$'); sign != text.npos; sign = text.find('$')) {
    expanded += text.substr(0, sign);
    text.remove_prefix(sign + 1);
    const std::size_t brace = text.starts_with('{') ? 1 : 0;
    const std::size_t length = length_of_name(text.substr(brace));
    if (brace == 1 && (length == 0 || !text.substr(1 + length).starts_with('}'))) {
      refuse_input("`${` must be followed by a name and `}`; write `$$` for a dollar sign");
    }
    if (length == 0) {
      expanded += '$';
      text.remove_prefix(text.starts_with('$') ? 1 : 0);
      continue;
    }
    if (const auto found = env.find(std::string(text.substr(brace, length))); found != env.end()) {
      expanded += found->second;
    }
    validate_text(expanded, 128 * kibibyte, "the value");
    text.remove_prefix(length + (2 * brace));
  }
  return expanded.append(text);
}

}  // namespace provost
