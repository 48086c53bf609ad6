// patch.originals: the text files that a patch modifies, as they were, for three-way merges.
//
// The line `provost-originals 1`, then for each file a line `BLOB_ID SIZE` and that many bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace provost {

inline constexpr std::string_view originals_header = "provost-originals 1\n";

std::string format_original(std::string_view content);

class Originals {
 public:
  Originals() = default;
  // The file must stay open. Throws `invalid` if it is damaged or of a later version.
  explicit Originals(int file);

  std::optional<std::string> find(const std::string& blob_id) const;

 private:
  struct Extent {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  int file_ = -1;
  std::map<std::string, Extent> extents_;
};

}  // namespace provost
