// An environment has no route out. Its guest catches each outbound connection, and the provider
// hands it to an Egress, which is the gateway.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/fields.h"

namespace provost {

// Inside every environment, and read-only there.
inline constexpr std::string_view gateway_folder = "/run/provost";
inline constexpr std::string_view ssh_agent_socket = "/run/provost/ssh-agent";
inline constexpr std::string_view ssh_known_hosts_file = "/run/provost/known_hosts";

// As the guest reports it, so it is untrusted.
struct Destination {
  std::string host;  // the name behind a made-up address, or else the address as text
  std::uint16_t port = 0;

  static void describe(auto& self, auto& field) {
    field("host", self.host);
    field("port", self.port);
  }
};

// No method waits for the network or throws.
class Egress {
 public:
  virtual ~Egress() = default;

  // If not, the guest refuses connections itself and only reports them.
  virtual bool is_on() const = 0;

  virtual void carry(const Destination& destination, Descriptor socket) = 0;
  virtual void note_refused(const Destination& destination) = 0;
  virtual void serve_ssh_agent(Descriptor socket) = 0;

  // The command is being cancelled. Closes its connections and ends its placeholders.
  virtual void revoke() = 0;
};

struct GatewayFile {
  std::string name;  // in `gateway_folder`
  std::string content;
  std::vector<std::string> replaces;  // files of the system that show it too, where they exist
};

// For an environment in which some command will have a network.
struct NetworkSetUp {
  std::vector<GatewayFile> files;
};

}  // namespace provost
