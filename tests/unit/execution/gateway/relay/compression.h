#pragma once

#include <brotli/encode.h>
#include <zstd.h>

#include <string>

#include <zlib.h>

#include "execution/gateway/relay/coding.h"

namespace provost {

// By the libraries' own one-step functions. "raw" is deflate without zlib's wrapping.
inline std::string compressed(std::string_view coding, std::string text) {
  std::string packed(text.size() + 1024, '\0');
  auto* const input = reinterpret_cast<std::uint8_t*>(text.data());
  auto* const output = reinterpret_cast<std::uint8_t*>(packed.data());
  std::size_t size = packed.size();
  if (coding == "zstd") {
    size = ZSTD_compress(output, size, input, text.size(), 3);
  } else if (coding == "br") {
    BrotliEncoderCompress(5, 22, BROTLI_MODE_GENERIC, text.size(), input, &size, output);
  } else {
    z_stream stream{.next_in = input,
                    .avail_in = static_cast<uInt>(text.size()),
                    .next_out = output,
                    .avail_out = static_cast<uInt>(size)};
    const int wrapped = coding == "deflate" ? MAX_WBITS : MAX_WBITS + 16;
    deflateInit2(&stream, 6, Z_DEFLATED, coding == "raw" ? -MAX_WBITS : wrapped, 8, 0);
    deflate(&stream, Z_FINISH);
    size = stream.total_out;
    deflateEnd(&stream);
  }
  packed.resize(size);
  return packed;
}

// Ends with "..." if the stream is not complete.
inline std::string decompressed(std::string_view coding, std::string_view packed) {
  const std::unique_ptr<Decoder> decoder = make_decoder(coding == "raw" ? "deflate" : coding);
  std::string text;
  decoder->feed(packed, [&](std::string_view piece) { text += piece; });
  return decoder->is_complete() ? text : text + "...";
}

}  // namespace provost
