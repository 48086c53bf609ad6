#include "cli/text_lines.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/home.h"
#include "base/text.h"
#include "base/units.h"

namespace provost::cli {
namespace {

constexpr std::size_t block_size = 64 * kibibyte;
constexpr std::string_view big_endian_mark = "\xFE\xFF";

char16_t unit_at(std::string_view text, std::size_t at, std::string_view mark) {
  const bool is_big_endian = mark == big_endian_mark;
  const auto high = static_cast<unsigned char>(text[is_big_endian ? at : at + 1]);
  const auto low = static_cast<unsigned char>(text[is_big_endian ? at + 1 : at]);
  return static_cast<char16_t>((high * 256) + low);
}

}  // namespace

bool is_utf16_mark(std::string_view mark) {
  return mark == big_endian_mark || mark == "\xFF\xFE";
}

std::optional<std::string> utf16_to_utf8(std::string_view text, std::string_view mark) {
  if (text.size() % 2 != 0) {
    return std::nullopt;
  }
  std::u16string units;
  for (std::size_t at = 0; at < text.size(); at += 2) {
    units += unit_at(text, at, mark);
  }
  // This is the standard library's only conversion that needs no locale and is not deprecated.
  try {
    return std::filesystem::path(units).string();
  } catch (const std::filesystem::filesystem_error&) {
    return std::nullopt;
  }
}

Descriptor make_scratch_file() {
  const std::string folder = environment_variable("TMPDIR").value_or("/tmp");
  std::string path = folder + "/provost-XXXXXX";
  Descriptor file(check_call(mkostemp(path.data(), O_CLOEXEC), "make a scratch file in", folder));
  check_call(unlink(path.c_str()), "remove", path);
  return file;
}

Descriptor copy_to_scratch_file(int input) {
  Descriptor copy = make_scratch_file();
  read_blocks(input, [&](std::string_view block) { write_all(copy.get(), block); });
  check_call(lseek(copy.get(), 0, SEEK_SET), "rewind a scratch file");
  return copy;
}

TextLines::TextLines(int file, std::size_t longest_line)
    : file_(file), longest_line_(longest_line), mark_(read_at(file, 0, 2)) {
  mark_ = is_utf16_mark(mark_) ? mark_ : "";
}

std::optional<std::string> TextLines::next() {
  while (true) {
    std::size_t end = buffer_.find('\n', start_);
    while (end == std::string::npos && buffer_.size() - start_ <= longest_line_) {
      buffer_.erase(0, std::exchange(start_, 0));
      const std::size_t searched = buffer_.size();
      if (!read_more()) {
        break;
      }
      end = buffer_.find('\n', searched);
    }
    if (start_ == buffer_.size()) {
      return std::nullopt;
    }
    ++line_number_;
    end = std::min(end, buffer_.size());
    if (end - start_ > longest_line_) {
      throw Error(ErrorKind::too_large, "line " + std::to_string(line_number_) +
                                            " is longer than the limit of " +
                                            format_size(longest_line_));
    }
    // Files that were joined with `cat` have a mark at the start of each part.
    const std::string_view line =
        trim(without_bom(std::string_view(buffer_).substr(start_, end - start_)));
    start_ = std::min(end + 1, buffer_.size());
    if (!line.empty()) {
      return std::string(line);
    }
  }
}

bool TextLines::read_more() {
  std::string block = read_at(file_, offset_, block_size);
  const bool ends_within_a_pair = !mark_.empty() && block.size() == block_size &&
                                  (unit_at(block, block_size - 2, mark_) & 0xFC00) == 0xD800;
  block.resize(block.size() - (ends_within_a_pair ? 2 : 0));
  offset_ += block.size();
  const std::optional<std::string> text = mark_.empty() ? block : utf16_to_utf8(block, mark_);
  if (!text) {
    throw Error(ErrorKind::invalid, "it is not valid UTF-16; save the file as UTF-8");
  }
  buffer_ += *text;
  return !block.empty();
}

}  // namespace provost::cli
