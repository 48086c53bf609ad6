// Any datagram that a command sends to port 53.

#include <cstdlib>

#include "guest/dns.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace provost;
  const std::string_view query(reinterpret_cast<const char*>(data), size);
  MadeUpAddresses addresses;
  const std::optional<std::string> reply = answer_dns_query(query, addresses);
  if (!reply) {
    return 0;
  }
  constexpr std::uint32_t first_address = 0xC6120001;
  const std::string host = addresses.host_at(first_address);
  const bool holds = reply->size() <= 512 && reply->starts_with(query.substr(0, 2)) &&
                     answer_dns_query(query, addresses) == reply &&
                     !answer_dns_query(*reply, addresses) && host.size() <= 253 &&
                     host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == host.npos;
  if (!holds) {
    std::abort();
  }
  return 0;
}
