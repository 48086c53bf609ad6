#include "api/rest/output_cursor.h"

#include <algorithm>

#include "base/error.h"

namespace provost::rest {
namespace {

constexpr std::uint64_t largest_block = 256 * kibibyte;

}  // namespace

void require_kept_output(const LiveOperation& operation) {
  if (operation.progress().finished && operation.wait()->expired_at) {
    throw Error(ErrorKind::not_found,
                "the output of " + operation.operation_id() +
                    " has expired; `retention.operations` in config.yaml says how long it is kept");
  }
}

std::uint64_t OutputCursor::unread(Stream stream, const LiveOperation::Progress& progress) const {
  const std::uint64_t size = progress.output_bytes.at(index_of(stream));
  return size - std::min(size, offset(stream));
}

std::string OutputCursor::read(const LiveOperation& operation, Stream stream,
                               const LiveOperation::Progress& progress) {
  const std::size_t size = std::min(unread(stream, progress), largest_block);
  if (size == 0) {
    return {};
  }
  std::string bytes = operation.read_output(stream, offset(stream), size);
  if (bytes.empty()) {
    throw Error("the stored " + std::string(name_of(stream)) + " of " + operation.operation_id() +
                " is shorter than its record says");
  }
  move_to(stream, offset(stream) + bytes.size());
  return bytes;
}

}  // namespace provost::rest
