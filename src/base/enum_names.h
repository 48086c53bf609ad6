// The names that an enum has in JSON, in the store and in messages.
//
// An enum takes part by declaring, beside itself, its names in the order of its values:
//   constexpr auto names_of(Colour) { return names("red", "green"); }
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace provost {

constexpr auto names(auto... list) {
  return std::array<std::string_view, sizeof...(list)>{list...};
}

template <class Enum>
concept NamedEnum = requires(Enum value) { names_of(value); };

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum>
constexpr std::optional<Enum> enum_named(std::string_view name) {
  constexpr auto all = names_of(Enum{});
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (all[index] == name) {
      return static_cast<Enum>(index);
    }
  }
  return std::nullopt;
}

}  // namespace provost
