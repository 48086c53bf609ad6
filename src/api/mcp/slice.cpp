#include "api/mcp/slice.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/validation.h"

namespace provost::mcp {
namespace {

constexpr std::size_t usual_slice = 16 * kibibyte;
constexpr std::size_t largest_slice = 64 * kibibyte;
constexpr std::size_t usual_binary_slice = kibibyte;
constexpr std::size_t longest_character = 4;

bool is_whole(const Range& range) {
  return range.offset == 0 && !range.size;
}

// Where the character that has the byte at `at` ends, if that is not its first.
std::size_t next_boundary(std::string_view bytes, std::size_t at) {
  const std::size_t limit = std::min(bytes.size(), at + longest_character - 1);
  while (at < limit && (static_cast<unsigned char>(bytes[at]) & 0xC0U) == 0x80U) {
    ++at;
  }
  return at;
}

}  // namespace

void Range::validate() const {
  if (size && (*size == 0 || *size > largest_slice)) {
    refuse_input("`size` must be from 1 to " + std::to_string(largest_slice));
  }
}

std::size_t Range::bytes_needed(std::string_view path) const {
  const std::string name = lower_case(path);
  const bool may_be_image =
      std::ranges::any_of(names(".png", ".jpg", ".jpeg", ".gif", ".webp"),
                          [&](std::string_view ending) { return name.ends_with(ending); });
  return may_be_image && is_whole(*this) ? largest_image + 1
                                         : size.value_or(usual_slice) + longest_character;
}

std::optional<std::string> image_type_of(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n")) {
    return "image/png";
  }
  if (bytes.starts_with("\xff\xd8\xff")) {
    return "image/jpeg";
  }
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) {
    return "image/gif";
  }
  if (bytes.starts_with("RIFF") && bytes.size() > 12 && bytes.substr(8, 4) == "WEBP") {
    return "image/webp";
  }
  return std::nullopt;
}

std::string remark_on_more(std::uint64_t next_offset) {
  return "[there is more from offset " + std::to_string(next_offset) + "]";
}

Slice make_slice(std::string_view bytes, const Range& range, ToolResult& result) {
  Slice slice;
  // These two sizes mean that the file goes on.
  const bool is_complete =
      bytes.size() <= largest_image && bytes.size() != usual_slice + longest_character;
  if (const auto type = image_type_of(bytes); type && is_whole(range) && is_complete) {
    slice.image_type = result.image_type = *type;
    result.image = bytes;
    result.text = *type + ", " + count_of(bytes.size(), "byte");
    return slice;
  }
  std::size_t end = std::min<std::size_t>(bytes.size(), range.size.value_or(usual_slice));
  if (bytes.substr(0, end).find('\0') != std::string_view::npos) {
    end = std::min<std::size_t>(end, range.size.value_or(usual_binary_slice));
    slice.base64 = to_base64(bytes.substr(0, end));
    result.text = "[binary, as base64]\n" + *slice.base64;
  } else {
    end = next_boundary(bytes, end);
    const std::string_view part = bytes.substr(0, end);
    slice.text = to_utf8(part);
    result.text = part.empty() ? "[nothing is there]" : *slice.text;
    result.text += is_utf8(part) ? "" : "\n[bytes that are not UTF-8 are shown as U+FFFD]";
  }
  if (end < bytes.size()) {
    slice.next_offset = range.offset + end;
    result.text += "\n" + remark_on_more(*slice.next_offset);
  }
  return slice;
}

}  // namespace provost::mcp
