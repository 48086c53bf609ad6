// How far a client has read in the two output streams of an operation.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "harness/live_operation.h"

namespace provost::rest {

// Throws `not_found` if retention has removed its output, which must not look like silence.
void require_kept_output(const LiveOperation& operation);

class OutputCursor {
 public:
  std::uint64_t offset(Stream stream) const { return offsets_.at(index_of(stream)); }
  void move_to(Stream stream, std::uint64_t offset) { offsets_.at(index_of(stream)) = offset; }

  // How many of the bytes that `progress` announces are still unread.
  std::uint64_t unread(Stream stream, const LiveOperation::Progress& progress) const;

  // The next block of those. Empty if there are none.
  std::string read(const LiveOperation& operation, Stream stream,
                   const LiveOperation::Progress& progress);

 private:
  static std::size_t index_of(Stream stream) { return static_cast<std::size_t>(stream); }

  std::array<std::uint64_t, 2> offsets_{};
};

}  // namespace provost::rest
