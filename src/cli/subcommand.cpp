#include "cli/subcommand.h"

namespace provost::cli {

std::optional<std::string> Arguments::value(std::string_view flag) const {
  const std::vector<std::string> all = values(flag);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

std::vector<std::string> Arguments::values(std::string_view flag) const {
  const auto found = flags.find(flag);
  return found == flags.end() ? std::vector<std::string>() : found->second;
}

std::vector<Flag> Subcommand::all_flags() const {
  std::vector<Flag> all = flags;
  all.push_back({"json", "", "Write JSON to standard output, also for an error."});
  all.push_back({"help", "", "Show this help.", Repeat::once, 'h'});
  return all;
}

}  // namespace provost::cli
