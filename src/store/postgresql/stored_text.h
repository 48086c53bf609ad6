// PostgreSQL's text is UTF-8 without NUL, and the store's is any bytes. So a byte that cannot be
// stored becomes U+0001 and two hex digits. Equal texts stay equal, and ordinary ones as they are.
#pragma once

#include <string>
#include <string_view>

namespace provost {

std::string to_stored_text(std::string_view bytes);

// Whether it differs from the bytes that it stands for.
bool has_stored_escapes(std::string_view text);
std::string from_stored_text(std::string_view text);

}  // namespace provost
