#include "execution/channels/shell/command_log.h"

#include <utility>

#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t smallest_early_write = 16 * kibibyte;

}  // namespace

CommandLog::CommandLog(BlobStore& blobs, std::function<SharedPatterns()> secrets,
                       std::string spool_prefix)
    : blobs_(blobs), secrets_(std::move(secrets)), spool_prefix_(std::move(spool_prefix)) {}

std::string CommandLog::spool_name(const std::string& prefix, Stream stream) {
  return prefix + "." + std::string(name_of(stream));
}

const BlobWriter* CommandLog::append(Stream stream, std::string_view bytes) {
  Redactor& redactor = outputs_.at(static_cast<std::size_t>(stream)).redactor;
  redactor.use(secrets_());
  // Each mask cuts the bytes in pieces, and a write for each would be slow.
  std::string pieces;
  redactor.feed(bytes, [&](std::string_view piece) {
    if (pieces.size() + piece.size() < smallest_early_write) {
      pieces += piece;
    } else {
      write(stream, std::exchange(pieces, {}));
      write(stream, piece);
    }
  });
  write(stream, pieces);
  return find(stream);
}

void CommandLog::finish() {
  for (const Stream stream : both_streams) {
    outputs_.at(static_cast<std::size_t>(stream)).redactor.finish([&](std::string_view piece) {
      write(stream, piece);
    });
  }
}

void CommandLog::finish(const Ending& ending) {
  if (ending.reason == EndReason::output_limit) {
    for (Output& output : outputs_) {
      output.redactor.finish([](std::string_view) {});
    }
  }
  finish();
}

BlobWriter* CommandLog::find(Stream stream) const {
  return outputs_.at(static_cast<std::size_t>(stream)).writer.get();
}

void CommandLog::note_scan(Stream stream, Artifact& artifact) const {
  const auto& found = outputs_.at(static_cast<std::size_t>(stream)).redactor.found();
  artifact.scan_status = found.empty() ? ScanStatus::clean : ScanStatus::redacted;
  artifact.secrets_found.assign(found.begin(), found.end());
}

void CommandLog::write(Stream stream, std::string_view bytes) {
  if (bytes.empty()) {
    return;
  }
  std::unique_ptr<BlobWriter>& writer = outputs_.at(static_cast<std::size_t>(stream)).writer;
  if (!writer) {
    writer =
        spool_prefix_.empty() ? blobs_.create() : blobs_.create(spool_name(spool_prefix_, stream));
  }
  writer->write(bytes);
}

}  // namespace provost
