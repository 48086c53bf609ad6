// A command's two output streams on their way into the blob store: byte for byte, except that
// secrets are masked before anything is written.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "contract/artifact.h"
#include "contract/check.h"
#include "contract/result.h"
#include "control/secrets/redaction/redactor.h"
#include "store/blobs.h"

namespace provost {

inline constexpr std::array both_streams{Stream::standard_output, Stream::standard_error};

class CommandLog {
 public:
  // `secrets` is asked at each append. With a `spool_prefix`, what was written can be found again
  // after a crash.
  CommandLog(BlobStore& blobs, std::function<SharedPatterns()> secrets,
             std::string spool_prefix = "");

  static std::string spool_name(const std::string& prefix, Stream stream);

  // Bytes that may begin a secret are held back. Null while the stream has had nothing written.
  const BlobWriter* append(Stream stream, std::string_view bytes);

  // Writes what both streams hold back. Safe to repeat.
  void finish();
  // The same, but after the output limit those bytes are dropped: it may have cut a secret in two.
  void finish(const Ending& ending);

  // Null for a stream with nothing in it, which costs no file.
  BlobWriter* find(Stream stream) const;

  // Says in the stream's artifact whether anything was masked, and what.
  void note_scan(Stream stream, Artifact& artifact) const;

 private:
  struct Output {
    Redactor redactor{nullptr};
    std::unique_ptr<BlobWriter> writer;
  };

  void write(Stream stream, std::string_view bytes);

  BlobStore& blobs_;
  std::function<SharedPatterns()> secrets_;
  std::string spool_prefix_;
  std::array<Output, 2> outputs_;
};

}  // namespace provost
