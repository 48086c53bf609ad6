// Text files of any length, a line at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/descriptor.h"

namespace provost::cli {

// A file that has no name, and is gone when it is closed.
Descriptor make_scratch_file();

// The rest of `input`, in a scratch file.
Descriptor copy_to_scratch_file(int input);

// Takes UTF-8, or UTF-16 with a byte order mark, and LF or CRLF. It leaves the file's offset alone.
class TextLines {
 public:
  TextLines(int file, std::size_t longest_line);

  // Without its line end and any byte order mark. Blank lines are passed over. Throws `too_large`
  // for a line over the limit, and `invalid` for bad UTF-16.
  std::optional<std::string> next();

  // Of the line that was read last, from 1.
  std::uint64_t line_number() const { return line_number_; }

 private:
  bool read_more();

  int file_;
  std::size_t longest_line_;
  std::string mark_;  // the first two bytes, if they mark UTF-16
  std::uint64_t offset_ = 0;
  std::string buffer_;
  std::size_t start_ = 0;  // of the next line in the buffer
  std::uint64_t line_number_ = 0;
};

// `mark` is one of the two byte order marks. Nothing if the text is not valid.
std::optional<std::string> utf16_to_utf8(std::string_view text, std::string_view mark);
bool is_utf16_mark(std::string_view mark);

}  // namespace provost::cli
