// What the record keeps of a CDP client: its first navigations and inputs, the first denial of each
// method, and how often it called each.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "contract/screen_protocol.h"

namespace provost {

class ClientAccount {
 public:
  // Returns the line for this call, or "".
  std::string note(const ClientCall& call);
  // The lines that end the account.
  std::string totals() const;

 private:
  struct Count {
    std::uint64_t all = 0;
    std::uint64_t denied = 0;
  };

  std::map<std::string, Count> counts_;
  std::uint64_t detailed_ = 0;
};

}  // namespace provost
