// What file actions tell about a file.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "contract/file_listing.h"

namespace provost {

// Reads /etc/passwd or /etc/group.
using AccountNames = std::function<std::map<unsigned, std::string>(const std::string& path)>;

// `name` is below the open `folder`.
FileEntry describe_entry(int folder, const std::string& name, const struct stat& status,
                         std::string path);

class Inspector {
 public:
  explicit Inspector(AccountNames read_names) : read_names_(std::move(read_names)) {}

  // Nothing, with errno set, if it cannot be reached.
  std::optional<DetailedEntry> inspect(const std::string& path);
  // For an entry that was found as `name` below the open `folder`.
  DetailedEntry inspect(int folder, const std::string& name, const struct stat& status,
                        const std::string& path);

 private:
  std::string name_in(const std::string& file, unsigned id);

  AccountNames read_names_;
  std::map<std::string, std::map<unsigned, std::string>> names_;
};

void set_attributes(int file, const std::map<std::string, std::string>& attributes,
                    const std::string& shown);

}  // namespace provost
