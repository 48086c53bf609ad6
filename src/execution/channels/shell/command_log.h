// A command's two output streams on their way into the blob store, byte for byte.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "contract/check.h"
#include "store/blobs.h"

namespace provost {

inline constexpr std::array both_streams{Stream::standard_output, Stream::standard_error};

class CommandLog {
 public:
  // With a `spool_prefix`, what was written can be found again after a crash.
  explicit CommandLog(BlobStore& blobs, std::string spool_prefix = "")
      : blobs_(blobs), spool_prefix_(std::move(spool_prefix)) {}

  static std::string spool_name(const std::string& prefix, Stream stream);

  const BlobWriter& append(Stream stream, std::string_view bytes);

  // Null for a stream with nothing in it, which costs no file.
  BlobWriter* find(Stream stream) const;

 private:
  BlobStore& blobs_;
  std::string spool_prefix_;
  std::array<std::unique_ptr<BlobWriter>, 2> writers_;
};

}  // namespace provost
