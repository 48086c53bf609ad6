// The guest's name server (RFC 1035, with EDNS from RFC 6891). It asks nobody else, so a lookup
// carries nothing out and says nothing about the world:
//
//   an A query                                    the name's made-up address, whatever its case
//   another type                                  no records
//   localhost and the names below it              127.0.0.1
//   a reverse, .invalid or impossible name        NXDOMAIN
//   a new name when the addresses are used up     SERVFAIL
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "guest/made_up_addresses.h"

namespace provost {

// `query` is any bytes. The reply always fits in 512. Nothing for what is no query at all.
std::optional<std::string> answer_dns_query(std::string_view query, MadeUpAddresses& addresses);

}  // namespace provost
