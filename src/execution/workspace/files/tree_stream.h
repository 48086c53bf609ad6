// A file, a symlink or a folder with all in it, as frames (base/frame.h). This is what `provost cp`
// sends in either direction.
//
//   tree:  item, `end`
//   item:  `file`, any `data`, `checksum`  |  `symlink`  |  `folder`, any items, `end_of_folder`
//
// An item has a name and no path, so a stream cannot lead out of its destination.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/fields.h"

namespace provost {

inline constexpr std::size_t deepest_tree = 256;

enum class TreeFrame : std::uint8_t {
  file = 1,  // a TreeItem, as are the next two
  symlink,
  folder,
  data,
  checksum,
  end_of_folder,
  end,
};

struct TreeItem {
  std::string name;  // of the top folder, "." if only its content is meant
  std::uint32_t mode = 0;
  std::uint64_t modified = 0;  // in microseconds since 1970
  std::string target;

  static void describe(auto& self, auto& field) {
    field("name", self.name, required);
    field("mode", self.mode);
    field("modified", self.modified);
    field("target", self.target);
  }
};

// XXH3. It shows damage on the way at a tenth of the cost of SHA-256, which the daemon takes of the
// whole stream for the record.
class Checksum {
 public:
  Checksum();
  Checksum(const Checksum&) = delete;
  Checksum& operator=(const Checksum&) = delete;
  ~Checksum();

  void update(std::string_view bytes);
  // Of the bytes since the last call.
  std::string take();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace provost
