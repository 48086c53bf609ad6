// What a scan has found, beside the tenant's secrets. Each finding is `NAME`, or `NAME in PATH`
// for a file of a patch or a member of an archive.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace provost {

struct ScanFindings {
  static constexpr std::size_t most_of_a_kind = 20;

  std::vector<std::string> signatures;    // the YARA rules that matched
  std::vector<std::string> token_shapes;  // the kinds of well-known tokens that it seems to hold
  // Why it could not be scanned wholly. What was found until then is still reported.
  std::optional<std::string> problem;

  static void describe(auto& self, auto& field) {
    field("signatures", self.signatures);
    field("token_shapes", self.token_shapes);
    field("problem", self.problem);
  }
};

}  // namespace provost
