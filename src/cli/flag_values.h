// The kinds of value that several flags take. Each parser throws `invalid`.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/enum_names.h"
#include "base/error.h"
#include "cli/subcommand.h"

namespace provost::cli {

std::uint64_t parse_count(std::string_view text);
double parse_fraction(std::string_view text);

// A size of at least 1M. It is rounded down, so that a limit is never weaker than was asked.
std::uint64_t parse_mebibytes(std::string_view text);

// Places in the two output streams, by Stream. Written as N for both, or as N:M.
using Offsets = std::array<std::uint64_t, 2>;
Offsets parse_offsets(std::string_view text);

// K=V. A later value for the same key replaces an earlier one.
void add_pair(std::map<std::string, std::string>& pairs, const std::string& text);

std::size_t parse_index(std::string_view text, std::span<const std::string_view> names);

template <NamedEnum Enum>
Enum parse_choice(std::string_view text) {
  return static_cast<Enum>(parse_index(text, names_of(Enum{})));
}

// Calls `use` with each value of the flag, and puts the flag's name before what it throws.
template <class Use>
void for_each_value(const Arguments& arguments, std::string_view flag, const Use& use) {
  try {
    for (const std::string& value : arguments.values(flag)) {
      use(value);
    }
  } catch (const Error& error) {
    const bool is_unsupported = error.kind() == ErrorKind::unsupported;
    throw Error(is_unsupported ? ErrorKind::unsupported : ErrorKind::invalid,
                "--" + std::string(flag) + ": " + error.what());
  }
}

// What `parse` makes of the flag's value, if the flag was given.
template <class Parse>
auto parsed_value(const Arguments& arguments, std::string_view flag, const Parse& parse) {
  std::optional<decltype(parse(std::string()))> result;
  for_each_value(arguments, flag, [&](const std::string& value) { result = parse(value); });
  return result;
}

}  // namespace provost::cli
