#include "verifier/excerpt.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/text.h"
#include "verifier/error_lines.h"

namespace provost {
namespace {

constexpr std::string_view marker_start = "\n[... ";
constexpr std::string_view marker_end = " bytes omitted ...]\n";
constexpr std::string_view replacement = "\uFFFD";
constexpr std::size_t scan_block = 256 * kibibyte;
constexpr std::size_t longest_character = 4;
// So few bytes take less room than a marker, and are shown instead of one.
constexpr std::size_t largest_shown_gap = 8;

struct Range {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - start; }
};

// An output, of which only some ranges may be read.
struct Source {
  std::uint64_t size = 0;
  std::vector<Range> readable;  // in order; the first starts at 0 and the last ends at `size`
  std::function<std::string(Range)> read;
};

std::string marker(std::uint64_t omitted) {
  return std::string(marker_start).append(std::to_string(omitted)).append(marker_end);
}

// As much of `bytes` as takes at most `room` bytes when shown. `cut` picks the end to keep.
std::string_view fit(std::string_view bytes, std::size_t room, const auto& cut) {
  bytes = cut(bytes, room);
  for (std::size_t shown = to_utf8(bytes).size(); shown > room; shown = to_utf8(bytes).size()) {
    bytes = cut(bytes, bytes.size() - ((shown - room + 2) / replacement.size()));
  }
  return bytes;
}

// Head and tail end at a line break if that costs less than half of them.
Range head_of(const Source& source, std::size_t room) {
  const std::string bytes =
      source.read({0, std::min(source.readable.front().end, room + longest_character)});
  const std::string_view head = fit(bytes, room, utf8_prefix);
  const std::size_t line_end = head.rfind('\n');
  return {0, line_end != std::string::npos && line_end > head.size() / 2 ? line_end : head.size()};
}

Range tail_of(const Source& source, std::size_t room) {
  const std::uint64_t wanted = std::min(source.readable.back().size(), room + longest_character);
  const std::string bytes = source.read({source.size - wanted, source.size});
  const std::string_view tail = fit(bytes, room, utf8_suffix);
  const std::size_t line_end = tail.find('\n');
  const std::size_t skipped = line_end < tail.size() / 2 ? line_end + 1 : 0;
  return {source.size - tail.size() + skipped, source.size};
}

// Picks error lines, the earliest first, until their room is used up.
class LinePicker {
 public:
  LinePicker(const Source& source, std::size_t room)
      : source_(source), room_(room), marker_size_(marker(source.size).size()) {}

  void pick(Range middle, ErrorSign sign) {
    for (const Range& readable : source_.readable) {
      std::uint64_t start = std::max(readable.start, middle.start);
      const std::uint64_t end = std::min(readable.end, middle.end);
      while (start < end && !is_full_) {
        const std::string bytes = source_.read({start, std::min(start + scan_block, end)});
        if (bytes.empty()) {
          return;
        }
        const std::string_view block = start + bytes.size() < end ? whole_lines(bytes) : bytes;
        pick_in(block, start, sign);
        start += block.size();
      }
    }
  }

  const std::vector<Range>& lines() const { return lines_; }
  std::size_t room_left() const { return room_; }

 private:
  static std::string_view whole_lines(std::string_view bytes) {
    const std::size_t line_end = bytes.rfind('\n');
    if (line_end != std::string::npos) {
      return bytes.substr(0, line_end + 1);
    }
    return bytes.size() > longest_character ? utf8_prefix(bytes, bytes.size() - 1) : bytes;
  }

  void pick_in(std::string_view block, std::uint64_t offset, ErrorSign sign) {
    std::string_view rest = block;
    while (const std::optional<std::string_view> line = find_error_line(rest, sign)) {
      const std::size_t at = line->data() - block.data();
      rest = block.substr(at + line->size());
      const Range range{offset + at, offset + at + line->size()};
      if (std::ranges::find(lines_, range.end, &Range::end) != lines_.end()) {
        continue;
      }
      // A line right after the last one joins it by the line break, and needs no marker.
      const bool joins = at > 0 && !lines_.empty() && lines_.back().end + 1 == range.start;
      const std::size_t cost = to_utf8(*line).size() + (joins ? replacement.size() : marker_size_);
      if (cost > room_) {
        is_full_ = true;
        return;
      }
      room_ -= cost;
      lines_.push_back(range);
    }
  }

  const Source& source_;
  std::size_t room_;
  std::size_t marker_size_;
  std::vector<Range> lines_;
  bool is_full_ = false;
};

OutputExcerpt show(const Source& source, std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::start);
  OutputExcerpt excerpt{.bytes = source.size};
  std::uint64_t reached = 0;
  for (const Range& range : ranges) {
    const Range gap{reached, std::max(reached, range.start)};
    if (gap.size() > largest_shown_gap || source.read(gap).size() < gap.size()) {
      excerpt.text += marker(gap.size());
      excerpt.omitted_bytes += gap.size();
      reached = range.start;
    }
    if (range.end > reached) {
      excerpt.text += to_utf8(source.read({reached, range.end}));
      reached = range.end;
    }
  }
  return excerpt;
}

OutputExcerpt abridge(const Source& source, std::size_t budget) {
  const std::size_t marker_size = marker(source.size).size();
  if (budget < marker_size) {
    return {.bytes = source.size, .omitted_bytes = source.size};
  }
  // A quarter is the head's and a third the error lines'. What those leave goes to head and tail.
  const std::size_t room = budget - marker_size;
  const std::size_t head_room = room / 4;
  const std::size_t tail_room = room - head_room - (room / 3);
  const Range middle{head_of(source, head_room).end, tail_of(source, tail_room).start};
  LinePicker picker(source, room / 3);
  picker.pick(middle, ErrorSign::certain);
  picker.pick(middle, ErrorSign::likely);

  std::vector<Range> ranges = picker.lines();
  const std::size_t spare = picker.room_left() / 2;
  ranges.push_back({0, std::max(middle.start, head_of(source, head_room + spare).end)});
  ranges.push_back({std::min(middle.end, tail_of(source, tail_room + spare).start), source.size});
  return show(source, std::move(ranges));
}

// Output that an excerpt shows, and how much is left out after it.
struct Piece {
  std::string bytes;
  std::uint64_t omitted_after = 0;
};

std::vector<Piece> split_at_markers(std::string_view text) {
  std::vector<Piece> pieces(1);
  for (std::size_t at = text.find(marker_start); at != std::string::npos;
       at = text.find(marker_start)) {
    std::uint64_t omitted = 0;
    std::from_chars(text.data() + at + marker_start.size(), text.data() + text.size(), omitted);
    const bool is_marker = omitted > 0 && text.substr(at).starts_with(marker(omitted));
    pieces.back().bytes += text.substr(0, is_marker ? at : at + 1);
    text.remove_prefix(at + (is_marker ? marker(omitted).size() : 1));
    if (is_marker) {
      pieces.back().omitted_after = omitted;
      pieces.emplace_back();
    }
  }
  pieces.back().bytes += text;
  return pieces;
}

// Turns up to `count` U+FFFD back into one invalid byte each, so that sizes are the output's own.
void restore_invalid_bytes(std::vector<Piece>& pieces, std::uint64_t count) {
  for (Piece& piece : pieces) {
    for (std::size_t at = piece.bytes.find(replacement); at != std::string::npos && count > 0;
         at = piece.bytes.find(replacement, at)) {
      piece.bytes.replace(at, replacement.size(), "\xFF");
      --count;
    }
  }
}

// Whether the pieces, once their invalid bytes are restored, add up to the excerpt's counts.
bool reconcile(std::vector<Piece>& pieces, const OutputExcerpt& excerpt) {
  const auto total = [&](const auto& measure) {
    std::uint64_t sum = 0;
    for (const Piece& piece : pieces) {
      sum += std::min<std::uint64_t>(measure(piece), excerpt.bytes + excerpt.text.size());
    }
    return sum;
  };
  const auto size_shown = [](const Piece& piece) { return piece.bytes.size(); };
  const std::uint64_t shown = excerpt.bytes - excerpt.omitted_bytes;
  restore_invalid_bytes(pieces, (std::max(total(size_shown), shown) - shown) / 2);
  return total(size_shown) == shown &&
         total(std::mem_fn(&Piece::omitted_after)) == excerpt.omitted_bytes;
}

std::vector<Piece> pieces_of(const OutputExcerpt& excerpt) {
  std::vector<Piece> pieces = excerpt.omitted_bytes == 0 ? std::vector<Piece>{{excerpt.text}}
                                                         : split_at_markers(excerpt.text);
  if (reconcile(pieces, excerpt)) {
    return pieces;
  }
  // The command printed something like a marker itself. Only the two ends are then beyond doubt.
  pieces = split_at_markers(excerpt.text);
  std::string head(utf8_prefix(pieces.front().bytes, excerpt.bytes / 2));
  std::string tail(utf8_suffix(pieces.back().bytes, excerpt.bytes / 2));
  const std::uint64_t between = excerpt.bytes - head.size() - tail.size();
  return {{std::move(head), between}, {std::move(tail)}};
}

}  // namespace

OutputExcerpt excerpt_output(int file, std::uint64_t size, std::size_t budget) {
  if (size <= budget) {
    std::string text = to_utf8(read_at(file, 0, size));
    if (text.size() <= budget) {
      return {.text = std::move(text), .bytes = size};
    }
  }
  Source source{.size = size, .readable = {{0, size}}};
  if (size > 2 * excerpt_scan_window) {
    source.readable = {{0, excerpt_scan_window}, {size - excerpt_scan_window, size}};
  }
  source.read = [file](Range range) { return read_at(file, range.start, range.size()); };
  return abridge(source, budget);
}

OutputExcerpt shrink_excerpt(const OutputExcerpt& excerpt, std::size_t budget) {
  if (excerpt.text.size() <= budget) {
    return excerpt;
  }
  const std::vector<Piece> pieces = pieces_of(excerpt);
  Source source;
  for (const Piece& piece : pieces) {
    source.readable.push_back({source.size, source.size + piece.bytes.size()});
    source.size += piece.bytes.size() + piece.omitted_after;
  }
  source.read = [&](Range range) {
    const auto after = std::ranges::upper_bound(source.readable, range.start, {}, &Range::start);
    const std::size_t index = after - source.readable.begin() - 1;
    return pieces[index].bytes.substr(range.start - source.readable[index].start, range.size());
  };
  OutputExcerpt shrunk = abridge(source, budget);
  shrunk.artifact_id = excerpt.artifact_id;
  return shrunk;
}

}  // namespace provost
