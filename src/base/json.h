// Strict JSON reading, and the canonical form that hashes and signatures are taken over.
#pragma once

#include <string>
#include <string_view>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

namespace provost {

namespace json = boost::json;

inline constexpr std::size_t deepest_nesting = 32;

// Throws `invalid`, with line and column, for bad syntax, bad UTF-8, a duplicate key or nesting
// deeper than `deepest_nesting`. A byte order mark is skipped. `source` names the text in errors.
json::value parse_json(std::string_view text, std::string_view source);

// With its quotes. It must be UTF-8.
void append_json_string(std::string_view string, std::string& text);

// RFC 8785.
std::string canonical_json(const json::value& value);

// The same, but an integer of 64 bits keeps all its digits. For what is data, and is not signed.
std::string exact_json(const json::value& value);

// Indented, for people.
std::string pretty_json(const json::value& value);

}  // namespace provost
