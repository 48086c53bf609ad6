// An OCI layer's archive: a tar file that is plain, or compressed with gzip or zstd.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "base/hash.h"

struct archive;  // NOLINT(readability-identifier-naming): libarchive's name

namespace provost {

struct ArchiveEntry {
  std::string name;  // as the archive has it, so not to be trusted
  mode_t mode = 0;   // with the type
  std::int64_t uid = 0;
  std::int64_t gid = 0;
  timespec modified{};
  std::uint64_t size = 0;
  std::string symlink;
  std::optional<std::string> hard_link;  // the name of an earlier entry
};

// All of it throws `invalid` for a damaged archive, or one with more than `most_bytes` when plain.
class LayerArchive {
 public:
  LayerArchive(int file, std::uint64_t most_bytes);
  LayerArchive(const LayerArchive&) = delete;
  LayerArchive& operator=(const LayerArchive&) = delete;

  std::optional<ArchiveEntry> next();
  // Of the last entry. Holes stay holes.
  void write_content(int file);

  // Reads what is left, and returns the hash of the plain archive.
  std::string finish();

 private:
  using Reader = std::unique_ptr<archive, int (*)(archive*)>;

  std::string_view read_plain();
  void open_tar();
  void check(archive* reader, int result) const;

  std::uint64_t most_bytes_;
  std::uint64_t bytes_ = 0;
  bool is_at_end_ = false;
  Sha256 hash_;
  std::exception_ptr failure_;  // of read_plain(), which cannot throw through libarchive
  Reader plain_;
  Reader tar_;
};

}  // namespace provost
