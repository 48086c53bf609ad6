#include "execution/channels/shell/command_log.h"

#include <utility>

#include "base/codec.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t smallest_early_write = 16 * kibibyte;
// A mark names every secret found, and a tenant has at most a few thousand.
constexpr std::uint64_t longest_mark = mebibyte;

}  // namespace

CommandLog::CommandLog(BlobStore& blobs, std::function<SharedPatterns()> secrets,
                       std::string spool_prefix)
    : blobs_(blobs), secrets_(std::move(secrets)), spool_prefix_(std::move(spool_prefix)) {}

std::string CommandLog::spool_name(const std::string& prefix, Stream stream) {
  return prefix + "." + std::string(name_of(stream));
}

void CommandLog::make_lasting(std::function<bool()> try_again) {
  try_again_ = std::move(try_again);
}

void CommandLog::take_up() {
  for (const Stream stream : both_streams) {
    take_up(stream);
  }
}

void CommandLog::take_up(Stream stream) {
  Output& output = outputs_.at(static_cast<std::size_t>(stream));
  const std::string name = spool_name(spool_prefix_, stream);
  std::string lines;
  std::uint64_t lines_from = 0;
  if (const std::unique_ptr<BlobWriter> marks = blobs_.reopen(marks_name(stream))) {
    lines_from = marks->size() - std::min(marks->size(), longest_mark);
    lines = read_at(marks->descriptor(), lines_from, marks->size() - lines_from);
    // A crash may have cut the last line short.
    lines.resize(lines.rfind('\n') + 1);
  }
  if (lines.empty()) {
    blobs_.discard(marks_name(stream));
    output.writer = blobs_.reopen(name);
    output.mark.taken = output.mark.written = output.writer ? output.writer->size() : 0;
  } else {
    output.marks = blobs_.reopen(marks_name(stream), lines_from + lines.size());
    lines.pop_back();
    output.mark = from_json_text<Mark>(lines.substr(lines.rfind('\n') + 1), "the marks of a log");
    output.writer = blobs_.reopen(name, output.mark.written);
  }
  output.taken_before = output.mark.taken;
}

std::uint64_t CommandLog::kept(Stream stream) const {
  return outputs_.at(static_cast<std::size_t>(stream)).mark.taken;
}

void CommandLog::forget_marks() {
  for (const Stream stream : both_streams) {
    if (std::exchange(outputs_.at(static_cast<std::size_t>(stream)).marks, nullptr)) {
      blobs_.discard(marks_name(stream));
    }
  }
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
  if (try_again_) {
    advance_mark(stream);
  }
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
  const Output& output = outputs_.at(static_cast<std::size_t>(stream));
  std::set<std::string> found = output.redactor.found();
  found.insert(output.mark.found.begin(), output.mark.found.end());
  artifact.scan_status = found.empty() ? ScanStatus::clean : ScanStatus::redacted;
  artifact.secrets_found.assign(found.begin(), found.end());
}

void CommandLog::write(Stream stream, std::string_view bytes) {
  if (bytes.empty()) {
    return;
  }
  Output& output = outputs_.at(static_cast<std::size_t>(stream));
  if (try_again_ && !output.marks && !output.redactor.found().empty()) {
    write_mark(stream, output.mark);
  }
  persist([&] {
    if (!output.writer) {
      output.writer = spool_prefix_.empty() ? blobs_.create()
                                            : blobs_.create(spool_name(spool_prefix_, stream));
    }
    output.writer->write(bytes);
  });
}

void CommandLog::advance_mark(Stream stream) {
  Output& output = outputs_.at(static_cast<std::size_t>(stream));
  const std::optional<std::uint64_t> point = output.redactor.restart_point();
  if (!point || output.taken_before + *point == output.mark.taken) {
    return;
  }
  std::set<std::string> found = output.redactor.found();
  found.insert(output.mark.found.begin(), output.mark.found.end());
  Mark next{output.taken_before + *point, output.writer->size(), {found.begin(), found.end()}};
  if (output.marks) {
    write_mark(stream, next);
  }
  output.mark = std::move(next);
}

void CommandLog::write_mark(Stream stream, const Mark& mark) {
  std::unique_ptr<BlobWriter>& marks = outputs_.at(static_cast<std::size_t>(stream)).marks;
  persist([&] {
    if (!marks) {
      marks = blobs_.create(marks_name(stream));
    }
    marks->write(to_json_text(mark) + "\n");
  });
}

void CommandLog::persist(const std::function<void()>& attempt) {
  while (true) {
    try {
      attempt();
      return;
    } catch (const Error&) {
      if (!try_again_ || !try_again_()) {
        throw;
      }
    }
  }
}

std::string CommandLog::marks_name(Stream stream) const {
  return spool_name(spool_prefix_, stream) + "-marks";
}

}  // namespace provost
