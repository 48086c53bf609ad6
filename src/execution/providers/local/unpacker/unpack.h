// Writes an OCI layer as a lower layer for overlayfs. No path is followed through a symlink or out
// of the folder. Device nodes, set-id bits of files and extended attributes are left out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/units.h"

namespace provost {

inline constexpr std::size_t longest_implied_list = 16 * mebibyte;

struct UnpackOptions {
  bool keeps_owners = true;
  bool has_whiteouts = true;               // else a name that begins with `.wh.` is like any other
  std::uint64_t most_entries = 2'000'000;  // counting implied folders
  std::uint64_t most_bytes = 64 * gibibyte;
};

struct Unpacked {
  std::string diff_id;
  std::uint64_t bytes = 0;  // in its files
  // Folders that it needs and has no entry for. Their mode and owner are those of a lower layer.
  std::vector<std::string> implied_folders;
  std::uint64_t entries = 0;  // counting implied folders
};

// Throws `invalid` for an unsafe entry or beyond a limit. The folder must then be thrown away.
Unpacked unpack(int archive, int folder, const UnpackOptions& options);

}  // namespace provost
