// YARA rules. The daemon compiles them, since they are the operator's; only a helper matches them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct YR_RULES;         // NOLINT(readability-identifier-naming): the library's name
struct YR_SCAN_CONTEXT;  // NOLINT(readability-identifier-naming): the library's name

namespace provost {

struct CompiledRules {
  std::string bytes;               // empty: there are none
  std::string source_hash;         // of their texts and the version of YARA
  std::vector<std::string> files;  // all that were read, the included ones too
};

// Each file has a namespace of its own. Throws `invalid` with the file and line of the first error.
CompiledRules compile_yara(const std::vector<std::string>& files);

class YaraMatcher {
 public:
  explicit YaraMatcher(std::string_view compiled);

  // The names of the rules that match. Throws if it cannot tell.
  std::vector<std::string> match(std::string_view bytes);

 private:
  std::unique_ptr<YR_RULES, int (*)(YR_RULES*)> rules_;
  std::unique_ptr<YR_SCAN_CONTEXT, void (*)(YR_SCAN_CONTEXT*)> scanner_;
};

}  // namespace provost
