// The part of a command's output that is worth reading: its head, its error lines and its tail.
//
// Where bytes are left out, the text has a line such as "[... 2048 bytes omitted ...]".
// `omitted_bytes` is the sum of those numbers. Bytes that are not UTF-8 are shown as U+FFFD.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/units.h"
#include "contract/result.h"

namespace provost {

// Error lines are looked for only in this much of the start and this much of the end, so that an
// excerpt of any output takes bounded time.
inline constexpr std::uint64_t excerpt_scan_window = 16 * mebibyte;

// Of the first `size` bytes of `file`, whose offset does not move. The text shows at most `budget`
// bytes, markers included, and is all of the output if that fits. `artifact_id` is left unset.
OutputExcerpt excerpt_output(int file, std::uint64_t size, std::size_t budget);

// The same excerpt with a text of at most `budget` bytes, and the counts kept right.
OutputExcerpt shrink_excerpt(const OutputExcerpt& excerpt, std::size_t budget);

}  // namespace provost
