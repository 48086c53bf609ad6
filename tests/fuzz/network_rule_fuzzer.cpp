// Any rule on the first line, and any request path after it.

#include <cstdlib>

#include "base/error.h"
#include "contract/network_rule.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace provost;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::size_t end = std::min(input.find('\n'), size);
  const RequestPath path(input.substr(std::min(end + 1, size)));
  if (const std::optional<Host> host = Host::parse(input.substr(0, end))) {
    if (!NetworkRule(rule_for(*host, 443)).matches(*host, 443)) {
      std::abort();
    }
  }
  try {
    const NetworkRule rule(input.substr(0, end));
    const bool matches_unreadable =
        rule.has_path() && path.readings().empty() && rule.permits_path(path);
    if (!rule.covers(NetworkRule(rule.text())) || matches_unreadable) {
      std::abort();
    }
    rule.permits_path(path);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) {
      std::abort();
    }
  }
  return 0;
}
