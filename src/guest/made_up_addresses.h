// One address for each name that a command has looked up, so that a connection tells which name it
// is meant for. They are from 198.18.0.0/15, which is kept for benchmarks (RFC 2544).
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace provost {

// Addresses are in host byte order.
class MadeUpAddresses {
 public:
  static constexpr std::size_t most_names = 65'000;

  // The same for the same name, always. Nothing for a new name beyond `most_names`.
  std::optional<std::uint32_t> address_for(const std::string& name);

  // The name that got this address, or else the address as text.
  std::string host_at(std::uint32_t address) const;

 private:
  using Addresses = std::map<std::string, std::uint32_t>;

  Addresses addresses_;
  std::vector<Addresses::const_iterator> in_order_;  // of arrival, which is that of the addresses
};

}  // namespace provost
