// A blob's name as a file or an object: "sha256-HEX" for the content hash "sha256:HEX".
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace provost {

// Throws `invalid` for any other text.
std::string blob_name(std::string_view content_hash);

// Nothing for any other name.
std::optional<std::string> content_hash_of_blob(std::string_view name);

}  // namespace provost
