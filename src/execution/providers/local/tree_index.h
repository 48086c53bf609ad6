// What a copied tree looked like, so that the next copy can tell what has changed without reading
// any file.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace provost {

// Written to disk as it is.
struct EntryState {
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t changed_seconds = 0;
  std::int64_t modified_seconds = 0;
  std::uint32_t changed_nanoseconds = 0;
  std::uint32_t modified_nanoseconds = 0;
  std::uint32_t mode = 0;
  std::uint32_t owner = 0;
  std::uint32_t group = 0;
  std::uint32_t device = 0;

  static EntryState of(const struct stat& status);
  bool operator==(const EntryState&) const = default;
};

struct IndexEntry {
  std::string name;
  EntryState state;
  std::uint32_t end = 0;           // the place of the first entry that is not in or below this one
  bool is_opaque = false;          // a folder that hides those of lower layers
  bool is_unsure = false;          // it could change again and keep its times
  std::array<char, 32> content{};  // the SHA-256 of a file or a symlink's target, if asked for
};

// A folder comes before its entries, and those are in the order of their names.
using TreeIndex = std::vector<IndexEntry>;

std::string format_index(const TreeIndex& index);
// Throws if the bytes are damaged.
TreeIndex parse_index(std::string_view bytes);

// Of names, kinds, modes and content, and of owners that are not `owner`; not of times.
std::string digest_of(const TreeIndex& index, uid_t owner);

}  // namespace provost
