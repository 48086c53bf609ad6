// What `provost store move` has moved.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace provost {

struct StoreMove {
  std::uint64_t rows = 0;
  std::optional<std::string> old_database;  // the file, which nothing reads any more
  std::uint64_t blobs = 0;
  std::uint64_t blob_bytes = 0;

  static void describe(auto& self, auto& field) {
    field("rows", self.rows);
    field("old_database", self.old_database);
    field("blobs", self.blobs);
    field("blob_bytes", self.blob_bytes);
  }
};

}  // namespace provost
