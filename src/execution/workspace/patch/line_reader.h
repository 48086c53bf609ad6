// Reads part of a file line by line, holding little more than one line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace provost {

class LineReader {
 public:
  // `what` names the file in errors and must outlive the reader.
  LineReader(int file, std::uint64_t begin, std::uint64_t end, std::string_view what)
      : file_(file), offset_(begin), end_(end), what_(what) {}

  // The next line with its newline; empty at the end. Valid until the next call after take().
  // Refuses a line that has no newline or that no text file of a patch could hold.
  std::string_view peek();

  // The next line without its newline. Refuses the end of the input.
  std::string_view take();

  // If the next line starts with `prefix`, takes it and returns the rest of it.
  std::optional<std::string_view> take_after(std::string_view prefix);

  std::uint64_t offset() const { return offset_; }
  void skip(std::uint64_t size);

  // Throws `invalid`, naming the file and the place.
  [[noreturn]] void refuse(std::string_view complaint) const;

 private:
  int file_;
  std::uint64_t offset_;  // of buffer_[start_]
  std::uint64_t end_;
  std::string_view what_;
  std::string buffer_;
  std::size_t start_ = 0;
};

// Takes a decimal number from the front of `text`.
std::optional<std::uint64_t> take_number(std::string_view& text);

// Takes `prefix` from the front of `text`, if it is there.
bool take_prefix(std::string_view& text, std::string_view prefix);

}  // namespace provost
