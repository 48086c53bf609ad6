// Reads the members of an archive, or the one stream of a compressed file, with libarchive.
// Each call throws if the bytes are damaged.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "execution/scanning/triage/packing.h"

struct archive;

namespace provost {

struct PackedMember {
  std::string name;
  std::string link_target;
  std::uint64_t declared_size = 0;  // 0 if the archive does not say
  bool is_folder = false;
  bool is_encrypted = false;
};

// The next bytes, valid until the next call. Empty at the end.
using BlockSource = std::function<std::string_view()>;

class PackedReader {
 public:
  // The bytes must outlive it.
  PackedReader(Packing packing, std::string_view bytes);
  // For a tar file that need not be in memory.
  explicit PackedReader(BlockSource tar);
  PackedReader(const PackedReader&) = delete;
  PackedReader& operator=(const PackedReader&) = delete;
  ~PackedReader() = default;

  std::optional<PackedMember> next();
  // A BlockSource for that member. Every block but the last is full.
  std::string_view read();

 private:
  explicit PackedReader(Packing packing);
  void check(std::int64_t result);

  BlockSource source_;
  std::exception_ptr source_failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::string block_;
};

}  // namespace provost
