#include "execution/workspace/patch/binary_literal.h"

#include <array>
#include <limits>
#include <memory>

#define ZLIB_CONST
#include <zlib.h>

#include "base/encoding.h"
#include "base/error.h"
#include "contract/collection.h"

namespace provost {
namespace {

constexpr std::string_view opening = "GIT binary patch\n";
constexpr std::string_view digits =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
constexpr std::uint32_t radix = 85;
// A line starts with the letter that counts its bytes, from A for 1 to z for 52.
constexpr std::string_view counts = digits.substr(10, 52);
constexpr std::size_t zlib_block_size = 64 * kibibyte;

// Zero for a byte that is no digit, else its value plus one.
constexpr auto digit_ranks = [] {
  std::array<std::uint8_t, 256> ranks{};
  std::uint8_t rank = 0;
  for (const char digit : digits) {
    ranks.at(static_cast<unsigned char>(digit)) = ++rank;
  }
  return ranks;
}();

using StreamOwner = std::unique_ptr<z_stream, int (*)(z_stream*)>;

void append_line(std::string& text, std::string_view bytes) {
  text += counts[bytes.size() - 1];
  for (std::size_t start = 0; start < bytes.size(); start += 4) {
    std::uint32_t group = 0;
    for (std::size_t at = start; at < start + 4; ++at) {
      group = group << 8 | (at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0);
    }
    std::array<char, 5> written{};
    for (std::size_t place = written.size(); place > 0; --place) {
      written[place - 1] = digits[group % radix];
      group /= radix;
    }
    text.append(written.data(), written.size());
  }
  text += '\n';
}

bool decode_line(std::string_view line, std::string& bytes) {
  const std::size_t count = counts.find(line.front()) + 1;
  if (count == 0 || line.size() != 1 + ((count + 3) / 4 * 5)) {
    return false;
  }
  const std::size_t size = bytes.size() + count;
  for (std::size_t start = 1; start < line.size(); start += 5) {
    std::uint64_t group = 0;
    for (const char digit : line.substr(start, 5)) {
      const unsigned rank = digit_ranks[static_cast<unsigned char>(digit)];
      if (rank == 0) {
        return false;
      }
      group = (group * radix) + rank - 1;
    }
    if (group > std::numeric_limits<std::uint32_t>::max()) {
      return false;
    }
    for (int shift = 24; shift >= 0; shift -= 8) {
      bytes += static_cast<char>(group >> shift);
    }
  }
  bytes.resize(size);
  return true;
}

// Runs `input` through deflate or inflate, and returns the last status.
int pump(z_stream& stream, int (*step)(z_stream*, int), int flush, std::string_view input,
         const ByteSink& sink) {
  stream.next_in = unsigned_bytes(input);
  stream.avail_in = static_cast<uInt>(input.size());
  std::array<char, zlib_block_size> block;
  int status = Z_OK;
  for (stream.avail_out = 0; stream.avail_out == 0 && status == Z_OK;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = step(&stream, flush);
    sink({block.data(), block.size() - stream.avail_out});
  }
  return status;
}

}  // namespace

void write_literal(std::uint64_t size, const ByteSource& content, const ByteSink& patch) {
  z_stream stream{};
  if (deflateInit(&stream, Z_BEST_SPEED) != Z_OK) {
    throw Error("cannot compress a file: out of memory");
  }
  const StreamOwner owner(&stream, deflateEnd);
  patch(std::string(opening) + "literal " + std::to_string(size) + '\n');

  std::string pending;
  const ByteSink write_full_lines = [&](std::string_view deflated) {
    pending += deflated;
    std::string text;
    std::string_view rest = pending;
    for (; rest.size() >= counts.size(); rest.remove_prefix(counts.size())) {
      append_line(text, rest.substr(0, counts.size()));
    }
    pending.erase(0, pending.size() - rest.size());
    patch(text);
  };
  content(
      [&](std::string_view block) { pump(stream, deflate, Z_NO_FLUSH, block, write_full_lines); });
  pump(stream, deflate, Z_FINISH, {}, write_full_lines);

  std::string ending;
  if (!pending.empty()) {
    append_line(ending, pending);
  }
  patch(ending + '\n');
}

std::optional<std::uint64_t> open_literal(LineReader& lines) {
  if (lines.peek() != opening) {
    return std::nullopt;
  }
  lines.take();
  std::string_view rest = lines.take_after("literal ").value_or("");
  const std::optional<std::uint64_t> size = take_number(rest);
  if (!size || !rest.empty() || *size > largest_patched_file) {
    lines.refuse("expected `literal` and a size of at most " + format_size(largest_patched_file));
  }
  return size;
}

void skip_literal(LineReader& lines) {
  while (!lines.take().empty()) {
  }
}

void read_literal(LineReader& lines, std::uint64_t size, const ByteSink& sink) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) {
    throw Error("cannot unpack a file: out of memory");
  }
  const StreamOwner owner(&stream, inflateEnd);
  const ByteSink bounded = [&](std::string_view block) {
    if (stream.total_out > size) {
      lines.refuse("a literal is larger than it says");
    }
    sink(block);
  };

  int status = Z_OK;
  for (bool is_last = false; !is_last;) {
    std::string deflated;
    while (!is_last && deflated.size() < zlib_block_size) {
      const std::string_view line = lines.take();
      is_last = line.empty();
      if (!is_last && !decode_line(line, deflated)) {
        lines.refuse("a line of a literal is not base 85");
      }
    }
    status = pump(stream, inflate, Z_NO_FLUSH, deflated, bounded);
    if (stream.avail_in != 0) {
      lines.refuse("a literal cannot be unpacked");
    }
  }
  if (status != Z_STREAM_END || stream.total_out != size) {
    lines.refuse("a literal is incomplete");
  }
}

}  // namespace provost
