#include "guest/made_up_addresses.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

namespace provost {
namespace {

constexpr std::uint32_t first_network = 0xC6120000;  // 198.18.0.0

// None ends in .0 or .255, which some programs take for a network or a broadcast.
std::uint32_t nth_address(std::size_t index) {
  return static_cast<std::uint32_t>(first_network + (index / 254 * 256) + (index % 254) + 1);
}

}  // namespace

std::optional<std::uint32_t> MadeUpAddresses::address_for(const std::string& name) {
  if (const auto known = addresses_.find(name); known != addresses_.end()) {
    return known->second;
  }
  if (in_order_.size() == most_names) {
    return std::nullopt;
  }
  in_order_.emplace_back(addresses_.emplace(name, nth_address(in_order_.size())).first);
  return in_order_.back()->second;
}

std::string MadeUpAddresses::host_at(std::uint32_t address) const {
  const auto found = std::ranges::lower_bound(in_order_, address, {},
                                              [](const auto& entry) { return entry->second; });
  if (found != in_order_.end() && (*found)->second == address) {
    return (*found)->first;
  }
  const in_addr binary{htonl(address)};
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &binary, text.data(), text.size());
}

}  // namespace provost
