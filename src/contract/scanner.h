// Looks into a file that nobody trusts: for signatures, for the shapes of well-known tokens, and
// into the archives that it is or holds. No byte of it is parsed in the caller's process.
//
// A member's path has one part for each archive around it, joined by `!`, as in
// `control.tar.xz!./postinst`. The file itself and a layer of compression add no part.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fields.h"
#include "contract/scan_findings.h"

namespace provost {

enum class ScanFormat : std::uint8_t {
  file,
  patch,        // a patch.diff: what it would put in each file is scanned, under that file's path
  git_objects,  // the output of `git cat-file --batch`: each object, under its id
};
constexpr auto names_of(ScanFormat) {
  return names("file", "patch", "git_objects");
}

struct ScanRequest {
  // RE2 patterns. A member whose whole path matches one is handed back.
  std::vector<std::string> wanted_members;
  ScanFormat format = ScanFormat::file;
  // Gets the names and the bytes of all that is unpacked from archives, so that the caller can
  // search them for what the scanner must not know.
  std::function<void(std::string_view)> on_unpacked;
};

// Its texts come from the file, and may hold any bytes.
struct ScanReport : ScanFindings {
  static constexpr std::size_t most_members = 16;
  static constexpr std::size_t member_bytes_kept = std::size_t{1} << 20;

  // The path and the first bytes of each wanted member.
  std::vector<std::pair<std::string, std::string>> members;
  bool has_more_members = false;  // that were wanted, and are not among those
};

// Scans files of one origin in turn, and pays for only one start. For one thread.
class ScanSession {
 public:
  virtual ~ScanSession() = default;

  // As Scanner::scan.
  virtual ScanReport scan(int descriptor, const ScanRequest& request) = 0;
};

// Safe from many threads.
class Scanner {
 public:
  virtual ~Scanner() = default;

  // `descriptor` is a readable regular file. All of it is scanned, and its offset is left alone.
  // A scanner that fails does not throw, but reports a problem.
  virtual ScanReport scan(int descriptor, const ScanRequest& request) = 0;
  // Starts nothing before its first scan.
  virtual std::unique_ptr<ScanSession> begin_session() = 0;

  // Empty while no YARA rule is configured. Else it changes whenever the rules or the limits do.
  virtual std::string edition() const = 0;
  // Whether the operator wants an artifact with a token shape kept from all but the owner.
  virtual bool withholds_token_shapes() const = 0;
};

}  // namespace provost
