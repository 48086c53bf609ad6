// A certificate for a server whose clients are given that very certificate.
#pragma once

#include <string>

namespace provost::tls {

// Makes the file, with a key and a certificate for `name`, if it is missing. Returns the
// certificate alone, in PEM.
std::string open_self_signed(const std::string& file, const std::string& name);

}  // namespace provost::tls
