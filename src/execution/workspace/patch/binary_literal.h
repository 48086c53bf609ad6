// A file's whole content as git puts it in a patch: deflated, then in lines of base 85.
// Both directions stream.
#pragma once

#include <cstdint>
#include <optional>

#include "execution/workspace/patch/line_reader.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

// From the line `GIT binary patch` to the closing empty line.
void write_literal(std::uint64_t size, const ByteSource& content, const ByteSink& patch);

// If a literal comes next, takes its two opening lines and returns the size of its content.
std::optional<std::uint64_t> open_literal(LineReader& lines);

// Each takes the rest of an opened literal. The sink never gets more than `size` bytes.
void skip_literal(LineReader& lines);
void read_literal(LineReader& lines, std::uint64_t size, const ByteSink& sink);

}  // namespace provost
