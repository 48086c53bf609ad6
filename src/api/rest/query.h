// The query of a request. Every method throws `invalid`, naming the key, for what it cannot use.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/enum_names.h"
#include "base/http/message.h"

namespace provost::rest {

class Query {
 public:
  // Refuses any key but the known ones.
  Query(http::Fields members, std::span<const std::string_view> known_keys);

  std::optional<std::string> text(std::string_view key) const;
  // Of a key that may be repeated.
  std::vector<std::string> texts(std::string_view key) const;
  std::optional<std::uint64_t> number(std::string_view key) const;
  // `true`, `1` or no value; `false` or `0`.
  bool flag(std::string_view key, bool if_absent = false) const;
  // A key that may be repeated, each time with NAME=VALUE.
  std::map<std::string, std::string> pairs(std::string_view key) const;

  template <NamedEnum Enum>
  std::optional<Enum> choice(std::string_view key) const {
    const std::optional<std::size_t> index = index_among(key, names_of(Enum{}));
    return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
  }

 private:
  std::optional<std::size_t> index_among(std::string_view key,
                                         std::span<const std::string_view> names) const;

  http::Fields members_;
};

}  // namespace provost::rest
