#pragma once

#include <span>
#include <string_view>

namespace provost {

// The scripts that build Provost's tables, oldest first. A released one is never edited.
std::span<const std::string_view> schema_migrations();

}  // namespace provost
