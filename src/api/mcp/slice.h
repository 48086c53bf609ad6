// A bounded part of a file or an artifact, in a form that a model can take in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "api/mcp/tool.h"
#include "base/units.h"

namespace provost::mcp {

inline constexpr std::size_t largest_image = 3 * mebibyte;

// Only of the kinds that models can see.
std::optional<std::string> image_type_of(std::string_view bytes);

struct Range {
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> size;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("offset", self.offset);
    field("size", self.size);
  }

  // How many bytes from `offset` a slice of this file needs to be made from.
  std::size_t bytes_needed(std::string_view path) const;
};

// It has `text`, `base64` or `image_type`.
struct Slice {
  std::optional<std::string> text;
  std::optional<std::string> base64;
  std::optional<std::string> image_type;
  std::optional<std::uint64_t> next_offset;  // if there is more

  static void describe(auto& self, auto& field) {
    field("text", self.text);
    field("base64", self.base64);
    field("image_type", self.image_type);
    field("next_offset", self.next_offset);
  }
};

std::string remark_on_more(std::uint64_t next_offset);

// Cuts text between characters, and puts the text or the image into `result` too.
Slice make_slice(std::string_view bytes, const Range& range, ToolResult& result);

}  // namespace provost::mcp
