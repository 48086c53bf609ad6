// A port to publish, as `--publish` takes it.
#pragma once

#include <cstdint>
#include <string_view>

namespace provost {

struct PortRequest {
  std::uint16_t port = 0;       // inside
  std::uint16_t host_port = 0;  // 0: any free one
};

// Reads PORT or HOST-PORT:PORT. Throws `invalid`.
PortRequest parse_port_request(std::string_view text);

}  // namespace provost
