// A test of whether something in an environment is ready, as `--ready` takes it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/enum_names.h"

namespace provost {

enum class ProbeKind : std::uint8_t { tcp, http, cdp, process, file, command };
constexpr auto names_of(ProbeKind) {
  return names("tcp", "http", "cdp", "process", "file", "command");
}

struct Probe {
  ProbeKind kind = ProbeKind::tcp;
  std::uint16_t port = 0;  // tcp, http and cdp
  std::string subject;     // the request target, the process name, the path or the shell command
};

// Reads tcp:PORT, http:PORT[/PATH], cdp:PORT, process:NAME, file:PATH or command:SHELL-COMMAND.
// Throws `invalid`.
Probe parse_probe(std::string_view text);

}  // namespace provost
