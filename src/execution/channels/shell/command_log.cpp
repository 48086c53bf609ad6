#include "execution/channels/shell/command_log.h"

namespace provost {

std::string CommandLog::spool_name(const std::string& prefix, Stream stream) {
  return prefix + "." + std::string(name_of(stream));
}

const BlobWriter& CommandLog::append(Stream stream, std::string_view bytes) {
  std::unique_ptr<BlobWriter>& writer = writers_.at(static_cast<std::size_t>(stream));
  if (!writer) {
    writer =
        spool_prefix_.empty() ? blobs_.create() : blobs_.create(spool_name(spool_prefix_, stream));
  }
  writer->write(bytes);
  return *writer;
}

BlobWriter* CommandLog::find(Stream stream) const {
  return writers_.at(static_cast<std::size_t>(stream)).get();
}

}  // namespace provost
