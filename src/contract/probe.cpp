#include "contract/probe.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace provost {
namespace {

[[noreturn]] void refuse(std::string_view text, const std::string& problem) {
  throw Error(ErrorKind::invalid, "the probe " + in_backticks(text) + " " + problem);
}

std::uint16_t read_port(std::string_view text, std::string_view digits) {
  const std::uint16_t port = parse_number<std::uint16_t>(digits).value_or(0);
  if (port == 0) {
    refuse(text, "needs a port from 1 to 65535, as in tcp:5432 or http:3000/health");
  }
  return port;
}

Probe read_http(std::string_view text, std::string_view rest) {
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  const std::string_view target = slash == rest.size() ? "/" : rest.substr(slash);
  if (std::ranges::any_of(target, [](char byte) { return byte <= ' ' || byte > '~'; })) {
    refuse(text, "has a blank or a special character in its path; percent-encode it");
  }
  return {ProbeKind::http, read_port(text, rest.substr(0, slash)), std::string(target)};
}

}  // namespace

Probe parse_probe(std::string_view text) {
  constexpr auto kinds = names_of(ProbeKind{});
  const std::size_t colon = text.find(':');
  const auto* found = std::ranges::find(kinds, text.substr(0, colon));
  if (colon == std::string_view::npos || found == kinds.end()) {
    refuse(text,
           "is none of tcp:PORT, http:PORT[/PATH], cdp:PORT, process:NAME, file:PATH and "
           "command:SHELL-COMMAND");
  }
  const auto kind = static_cast<ProbeKind>(found - kinds.begin());
  const std::string_view rest = text.substr(colon + 1);
  if (kind == ProbeKind::http) {
    return read_http(text, rest);
  }
  if (kind == ProbeKind::tcp || kind == ProbeKind::cdp) {
    return {kind, read_port(text, rest), kind == ProbeKind::cdp ? "/json/version" : ""};
  }
  if (trim(rest).empty()) {
    refuse(text, "names nothing after its colon");
  }
  if (rest.find('\0') != std::string_view::npos) {
    refuse(text, "holds a NUL byte");
  }
  return {kind, 0, std::string(rest)};
}

}  // namespace provost
