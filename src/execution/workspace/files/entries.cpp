#include "execution/workspace/files/entries.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view attribute_prefix = "user.";

FileType type_of_mode(mode_t mode) {
  if (S_ISREG(mode)) {
    return FileType::file;
  }
  if (S_ISDIR(mode)) {
    return FileType::folder;
  }
  return S_ISLNK(mode) ? FileType::symlink : FileType::other;
}

// Symlinks stay as they were named, except where `..` leads back through one.
std::string absolute_form(const std::string& path) {
  std::string whole = path.starts_with('/') ? "" : real_path(".").value_or("");
  for (const std::string& part : split(path, '/')) {
    if (part == "..") {
      whole += "/..";
      whole = real_path(whole).value_or(whole);
    } else if (part != ".") {
      whole.append(whole.ends_with('/') ? "" : "/").append(part);
    }
  }
  return whole.empty() ? "/" : whole;
}

// Those that cannot be read are left out.
std::map<std::string, std::string> attributes_of(const std::string& path) {
  std::map<std::string, std::string> attributes;
  std::array<char, 64 * kibibyte> block;
  const auto text_of = [&](ssize_t size) { return std::string(block.data(), std::max(size, 0L)); };
  for (const std::string& name :
       split(text_of(llistxattr(path.c_str(), block.data(), block.size())), '\0')) {
    const ssize_t size = name.starts_with(attribute_prefix) && is_utf8(name)
                             ? lgetxattr(path.c_str(), name.c_str(), block.data(), block.size())
                             : -1;
    if (size >= 0) {
      attributes.emplace(name.substr(attribute_prefix.size()), text_of(size));
    }
  }
  return attributes;
}

}  // namespace

FileEntry describe_entry(int folder, const std::string& name, const struct stat& status,
                         std::string path) {
  const std::int64_t seconds = std::clamp<std::int64_t>(status.st_mtim.tv_sec, 0, 9'000'000'000);
  FileEntry entry{.path = std::move(path),
                  .type = type_of_mode(status.st_mode),
                  .mode = fmt::format("{:04o}", status.st_mode & 07777),
                  .modified_at = Time(std::chrono::seconds(seconds) +
                                      std::chrono::microseconds(status.st_mtim.tv_nsec / 1000))};
  if (entry.type == FileType::file) {
    entry.size = status.st_size;
  } else if (entry.type == FileType::symlink) {
    entry.target = read_link(folder, name);
  }
  return entry;
}

std::optional<DetailedEntry> Inspector::inspect(const std::string& path) {
  const std::optional<struct stat> status = status_of(path);
  try {
    return status ? std::optional(inspect(AT_FDCWD, path, *status, path)) : std::nullopt;
  } catch (const SystemError& error) {
    errno = error.code();  // a symlink has gone meanwhile
    return std::nullopt;
  }
}

DetailedEntry Inspector::inspect(int folder, const std::string& name, const struct stat& status,
                                 const std::string& path) {
  DetailedEntry details{.entry = describe_entry(folder, name, status, absolute_form(path)),
                        .owner = name_in("/etc/passwd", status.st_uid),
                        .group = name_in("/etc/group", status.st_gid),
                        .attributes = attributes_of(path)};
  if (struct stat target{};
      S_ISLNK(status.st_mode) && fstatat(folder, name.c_str(), &target, 0) == 0) {
    details.target_type = type_of_mode(target.st_mode);
  }
  return details;
}

std::string Inspector::name_in(const std::string& file, unsigned id) {
  const auto [names, is_new] = names_.try_emplace(file);
  if (is_new) {
    names->second = read_names_(file);
  }
  const auto found = names->second.find(id);
  return found == names->second.end() ? std::to_string(id) : found->second;
}

void set_attributes(int file, const std::map<std::string, std::string>& attributes,
                    const std::string& shown) {
  for (const auto& [name, value] : attributes) {
    const std::string whole = std::string(attribute_prefix) + name;
    check_call(fsetxattr(file, whole.c_str(), value.data(), value.size(), 0),
               "set the extended attributes of", shown);
  }
}

}  // namespace provost
