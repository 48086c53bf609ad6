#include "cli/terminal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/descriptor.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"

namespace provost::cli {

void print(std::string_view bytes) {
  try {
    write_all(STDOUT_FILENO, bytes);
  } catch (const SystemError& error) {
    throw SystemError(error.code(), "write to standard output");
  }
}

void print_json(const json::value& value) {
  print(json_for_output(trim(pretty_json(value))) + "\n");
}

void print_reply(std::string_view json_text) {
  print_json(parse_json(json_text, "the daemon's reply"));
}

std::string json_for_output(std::string_view json_text) {
  if (isatty(STDOUT_FILENO) == 0) {
    return std::string(json_text);
  }
  std::string text;
  for (std::size_t at = 0; at < json_text.size(); ++at) {
    const std::string_view next = json_text.substr(at + 1, 1);
    if (json_text[at] == '\xc2' && !next.empty() && static_cast<unsigned char>(next[0]) < 0xA0) {
      text += "\\u00" + to_hex(next);
      ++at;
    } else {
      text += json_text[at];
    }
  }
  return text;
}

std::string printable_lines(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t end = std::min(bytes.find_first_of("\t\n"), bytes.size());
    text.append(printable(bytes.substr(0, end))).append(bytes.substr(end, 1));
    bytes.remove_prefix(std::min(end + 1, bytes.size()));
  }
  return text;
}

void remark(std::string_view message) noexcept {
  try {
    write_all(STDERR_FILENO, "provost: " + printable_lines(message) + "\n");
  } catch (const std::exception&) {
    return;  // there is nowhere left to say it
  }
}

std::string format_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], printable(row[column]).size());
    }
  }
  std::string table;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      line.append(cell).append(widths[column] - cell.size() + 2, ' ');
    }
    table.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return table;
}

std::string format_to_the_second(Time time) {
  return format_time(time).substr(0, 19) + "Z";
}

void fill_standard_descriptors() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) {
      // The lowest free number is this one.
      check_call(open("/dev/null", O_RDWR), "open", "/dev/null");
    }
  }
}

}  // namespace provost::cli
