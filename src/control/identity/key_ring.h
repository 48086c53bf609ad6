// A home's signing keys. Each has one purpose and goes to the one part that signs with it.
#pragma once

#include <string>
#include <vector>

#include "base/home.h"
#include "base/signing.h"

namespace provost {

struct KeyRing {
  SigningKey tickets;
  SigningKey receipts;
  SigningKey audit;
  SigningKey workloads;
  std::vector<PublicKey> public_keys;  // of all four, as in Home::public_keys_file()
  std::string audience;                // names this home in its tickets

  // Creates the keys on first start. Later, a missing or damaged key is an error, because a new
  // one would disown all that the old one signed.
  static KeyRing open(const Home& home);
};

}  // namespace provost
