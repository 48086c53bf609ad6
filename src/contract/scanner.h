// Looks into a file that nobody trusts: for signatures, for the shapes of well-known tokens, and
// into the archives that it is or holds. No byte of it is parsed in the caller's process.
//
// A member's path has one part for each archive around it, joined by `!`, as in
// `control.tar.xz!./postinst`. The file itself and a layer of compression add no part.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace provost {

struct ScanRequest {
  // RE2 patterns. A member whose whole path matches one is handed back.
  std::vector<std::string> wanted_members;
};

// Its texts come from the file, and may hold any bytes.
struct ScanReport {
  static constexpr std::size_t most_members = 16;
  static constexpr std::size_t member_bytes_kept = std::size_t{1} << 20;

  // The YARA rules that matched: `RULE`, or `RULE in PATH` for a member.
  std::vector<std::string> signatures;
  // Why it could not be scanned wholly. What was found until then is still reported.
  std::optional<std::string> problem;
  // The path and the first bytes of each wanted member.
  std::vector<std::pair<std::string, std::string>> members;
};

// Safe from many threads.
class Scanner {
 public:
  Scanner() = default;
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;
  virtual ~Scanner() = default;

  // `descriptor` is a readable regular file. All of it is scanned, and its offset is left alone.
  // A scanner that fails does not throw, but reports a problem.
  virtual ScanReport scan(int descriptor, const ScanRequest& request) = 0;

  // Empty while no YARA rule is configured. Else it changes whenever the rules or the limits do.
  virtual std::string edition() const = 0;
};

}  // namespace provost
