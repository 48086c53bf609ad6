// A command's two output streams on their way into the blob store: byte for byte, except that
// secrets are masked before anything is written.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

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

  // For a command that outlives the daemon. A log with the same spool prefix can then go on where
  // this one stopped. After a write has failed, `try_again` says whether to repeat it.
  void make_lasting(std::function<bool()> try_again);
  // Goes on with what an earlier daemon's lasting log wrote, from kept() of each stream.
  void take_up();
  // How many of the command's own bytes a later log will not need again.
  std::uint64_t kept(Stream stream) const;
  // No later log will go on with this one.
  void forget_marks();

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
  // A place from which a stream can go on. Until a secret is masked the two numbers are the same,
  // and the spool's size says all; from then on each place is noted in a file of marks.
  struct Mark {
    std::uint64_t taken = 0;    // of the command's bytes
    std::uint64_t written = 0;  // to the spool
    std::vector<std::string> found;

    static void describe(auto& self, auto& field) {
      field("taken", self.taken);
      field("written", self.written);
      field("found", self.found);
    }
  };

  struct Output {
    Redactor redactor{nullptr};
    std::unique_ptr<BlobWriter> writer;
    std::uint64_t taken_before = 0;  // by earlier daemons
    Mark mark;
    std::unique_ptr<BlobWriter> marks;
  };

  void write(Stream stream, std::string_view bytes);
  void advance_mark(Stream stream);
  void write_mark(Stream stream, const Mark& mark);
  void take_up(Stream stream);
  void persist(const std::function<void()>& attempt);
  std::string marks_name(Stream stream) const;

  BlobStore& blobs_;
  std::function<SharedPatterns()> secrets_;
  std::string spool_prefix_;
  std::function<bool()> try_again_;  // empty unless it is lasting
  std::array<Output, 2> outputs_;
};

}  // namespace provost
