// The query keys of all routes. A key has one type and one meaning wherever it is taken.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "api/rest/query.h"

namespace provost::rest {

struct QueryKey {
  enum class Type : std::uint8_t { text, flag, number, pairs };

  std::string_view name;
  Type type = Type::text;
  std::string_view meaning;
};

// Throws if the table lacks it.
const QueryKey& query_key(std::string_view name);

// Refuses a value of the wrong type before anything is done, also one that would never be read.
void check_query_types(const Query& query, std::span<const std::string_view> keys);

}  // namespace provost::rest
