// What the CLI prints. Text from a sandbox or a server must go through printable() first.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/enum_names.h"
#include "base/json.h"
#include "base/time.h"

namespace provost::cli {

// To standard output, as they are.
void print(std::string_view bytes);
void print_json(const json::value& value);

// A reply of the daemon, indented.
void print_reply(std::string_view json_text);

// The same value. For a terminal, the control characters that JSON leaves bare are escaped too.
std::string json_for_output(std::string_view json_text);

// Like printable(), but tabs and line feeds stay.
std::string printable_lines(std::string_view bytes);

// "provost: MESSAGE" and a newline, to standard error, through printable_lines(). Never throws.
void remark(std::string_view message) noexcept;

// Aligned columns. Makes every cell printable.
using Row = std::vector<std::string>;
std::string format_table(const std::vector<Row>& rows);

std::string text_of(NamedEnum auto value) {
  return std::string(name_of(value));
}

// RFC 3339 without the fraction, for a table's cell.
std::string format_to_the_second(Time time);

// Opens /dev/null in place of a closed standard descriptor, so that no socket gets its number.
void fill_standard_descriptors();

}  // namespace provost::cli
