// The URL of something in a registry, outside a sandbox and inside.
#pragma once

#include <cstdint>
#include <string>

#include "contract/network_rule.h"

namespace provost {

struct PackageUrl {
  bool is_https = false;
  Host host;
  std::uint16_t port = 0;
  std::string target;

  // Throws `invalid`.
  explicit PackageUrl(std::string_view text);

  // As in "https://registry.test:8443", with the port only where it is not the usual one.
  std::string origin() const;
  std::string authority() const;
  // HOST:PORT, as a sandbox connects to it. There, loopback is the sandbox's own.
  std::string server_inside() const;
  std::string origin_inside() const;
  // The decoded path, with no leading slash and no `.` in it. Nothing if servers might disagree on
  // it.
  std::optional<std::string> plain_path() const;
};

std::optional<std::string> plain_package_path(std::string_view target);

// With `origin` in each place as a sandbox must write it.
std::string with_origin_inside(std::string text, const PackageUrl& url);

}  // namespace provost
