// How a sandbox's ports may be reached from outside.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.h"

namespace provost::e2b {

// The ports at which E2B's clients expect its agent and its code interpreter.
inline constexpr std::uint16_t envd_port = 49983;
inline constexpr std::uint16_t interpreter_port = 49999;

// Who may reach a sandbox's ports.
enum class PreviewAccess : std::uint8_t { none, token, anyone };
constexpr auto names_of(PreviewAccess) {
  return names("none", "token", "anyone");
}

// The label of an environment that has the PreviewAccess it was made with.
inline constexpr std::string_view previews_label = "previews";

// The section `previews` of config.yaml.
struct PreviewSettings {
  std::string domain;                           // NAME[:PORT]; empty: as the client has called it
  PreviewAccess access = PreviewAccess::token;  // the widest that a sandbox may have
};

struct Ingress {
  std::optional<bool> allow_public_traffic;
  std::optional<bool> expose_localhost_ports;
  std::optional<std::string> mask_request_host;
  std::vector<std::uint16_t> https_ports;

  // Throws `invalid`, `unsupported`, or `forbidden` if it asks for more than the settings allow.
  PreviewAccess access_under(const PreviewSettings& settings) const;
  // The `Host` that a request to this port is to have, if it is masked.
  std::optional<std::string> host_for(std::uint16_t port) const;

  static void describe(auto& self, auto& field) {
    field("allowPublicTraffic", self.allow_public_traffic);
    field("exposeLocalhostPorts", self.expose_localhost_ports);
    field("maskRequestHost", self.mask_request_host);
    field("httpsPorts", self.https_ports);
  }
};

// Whether it is NAME or NAME:PORT.
bool is_host_and_port(std::string_view text);

// What a traffic access token is issued for.
inline std::string traffic_object(const std::string& sandbox_id) {
  return "traffic " + sandbox_id;
}

}  // namespace provost::e2b
