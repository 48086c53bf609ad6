// A patch.diff, read as hostile input. Only the headers are held in memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "execution/workspace/patch/patch_format.h"

namespace provost {

// What the patch does to one path. The two halves of a change of type are joined.
struct FilePatch : FileHeader {
  enum class Body : std::uint8_t { none, hunks, literal };

  Body body = Body::none;
  bool starts_empty = false;  // the body does not build on `before`
  std::uint64_t literal_size = 0;
  std::uint64_t body_begin = 0;
  std::uint64_t body_end = 0;
};

class Patch {
 public:
  // Reads through the file, which must stay open. Throws `invalid` unless it is in the format of
  // patch_format.h, within its limits and those of contract/collection.h, and names each path once.
  explicit Patch(int file);

  // Sorted by path.
  const std::vector<FilePatch>& files() const { return files_; }
  const FilePatch* find(std::string_view path) const;

  // Hands over the content that `file.after` names, given what `file.before` names. Throws
  // `invalid`, possibly after the last byte, if that content does not come out.
  void write_result(const FilePatch& file, const TreeEntry& original, const ByteSink& sink) const;

  // The same for a file with hunks, in memory.
  std::string patched_text(const FilePatch& file, std::string_view original) const;

 private:
  void add(FilePatch file);
  void check_paths(const LineReader& lines) const;

  int file_;
  std::vector<FilePatch> files_;
};

}  // namespace provost
