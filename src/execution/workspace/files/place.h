// Where a path that a user gave leads: a folder, and a name in it.
#pragma once

#include <string>

#include "base/descriptor.h"

namespace provost {

struct FilePlace {
  Descriptor folder;
  std::string name;

  // Makes the folders on the way that are missing.
  static FilePlace make_way_to(const std::string& path);
};

// The last part of a path, without slashes at its end. "." for `/`, and for one that ends in `..`.
std::string last_part_of(std::string_view path);

// With `home` in place of a first part `~`.
std::string with_home(const std::string& path, const std::string& home);

// Whether it is a folder, or a symlink to one.
bool leads_to_folder(const std::string& path);

}  // namespace provost
