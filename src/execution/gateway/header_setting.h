// A session's added headers, ready to be set on requests.
#pragma once

#include <string>
#include <vector>

#include "base/http/message.h"
#include "contract/added_headers.h"
#include "contract/network_rule.h"
#include "control/secrets/secret_store.h"

namespace provost {

struct OpenHeader {
  std::string name;
  HeaderValue value;     // none of its parts is sealed
  std::string stand_in;  // for records: it has no secret or sealed text, but differs with them
};

struct OpenHeaders {
  NetworkRule host;
  std::vector<OpenHeader> headers;
  std::vector<NamedValue> credentials;  // sealed text that replies must not show
};

// Throws `invalid` for text that was sealed for another tenant, host or header.
OpenHeaders open_headers(const AddedHeaders& added, const std::string& tenant,
                         const SecretStore& secrets);

// Takes out every field that a server might take for this one.
void remove_header(http::Fields& fields, const std::string& name);

}  // namespace provost
