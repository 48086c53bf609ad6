// AWS Signature Version 4, as S3 takes it.
#pragma once

#include <string>
#include <string_view>

#include "base/http/message.h"
#include "base/time.h"

namespace provost {

struct S3Credentials {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;

  // From a file of YAML or JSON with those keys. Its errors do not quote the file.
  static S3Credentials read(const std::string& file);
};

struct S3Request {
  std::string_view method;
  std::string path;     // percent-encoded
  http::Fields query;   // sorted by name
  http::Fields fields;  // with `host`, and names in lower case
  std::string_view body;
};

// The request's fields, with those that sign it. They cover the body, so the server checks that
// too.
http::Fields signed_fields(const S3Request& request, const S3Credentials& credentials,
                           const std::string& region, Time time);

}  // namespace provost
