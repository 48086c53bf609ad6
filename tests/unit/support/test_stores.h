// New places on the servers that tests/e2e/with_stores.py starts.
#pragma once

#include <string>

#include "base/home.h"
#include "base/ids.h"
#include "store/settings.h"
#include "support/scratch_folder.h"

namespace provost {

inline std::string test_server(const char* variable) {
  const std::optional<std::string> address = environment_variable(variable);
  if (!address) {
    throw Error(std::string(variable) + " is not set; run this under tests/e2e/with_stores.py");
  }
  return *address;
}

inline PostgresqlSettings test_schema() {
  return {.url = test_server("PROVOST_TEST_POSTGRESQL"), .schema = new_id("test")};
}

inline S3Settings test_prefix(const ScratchFolder& folder) {
  return {.endpoint = test_server("PROVOST_TEST_S3"),
          .bucket = "blobs",
          .prefix = "odd +&é/" + new_id("test") + "/",
          .credentials_file = folder.write(
              "s3.yaml", "access_key_id: made-up-id\r\nsecret_access_key: made-up-key\r\n")};
}

}  // namespace provost
