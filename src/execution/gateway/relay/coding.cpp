#include "execution/gateway/relay/coding.h"

#include <array>
#include <new>
#include <optional>
#include <string>

#define ZLIB_CONST
#include <brotli/decode.h>
#include <brotli/encode.h>
#include <zstd.h>

#include <zlib.h>

#include "base/units.h"

namespace provost {
namespace {

// zlib chooses the format by the sign and an offset of the window's size.
constexpr int zlib_format = MAX_WBITS;
constexpr int raw_format = -MAX_WBITS;
constexpr int gzip_format = MAX_WBITS + 16;

constexpr int zstd_window_bits = 23;  // the most that HTTP allows: RFC 9659

class Output {
 public:
  static constexpr std::size_t size = 32 * kibibyte;

  std::uint8_t* data() { return bytes_.data(); }

  void pass_on(std::size_t count, const ByteSink& sink) const {
    if (count > 0) {
      sink({reinterpret_cast<const char*>(bytes_.data()), count});
    }
  }

 private:
  std::array<std::uint8_t, size> bytes_;
};

const std::uint8_t* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

template <class State>
State* allocated(State* state) {
  if (state == nullptr) {
    throw std::bad_alloc();
  }
  return state;
}

template <class Mode>
Mode choose(Flush flush, Mode later, Mode now, Mode end) {
  return std::array{later, now, end}.at(static_cast<std::size_t>(flush));
}

UnreadableReply damaged(std::string_view coding, std::string_view cause) {
  return UnreadableReply("its " + std::string(coding) +
                         " body cannot be decoded: " + std::string(cause));
}

class ZlibEncoder final : public Encoder {
 public:
  explicit ZlibEncoder(int format) {
    constexpr int default_memory_level = 8;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, format, default_memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ZlibEncoder(const ZlibEncoder&) = delete;
  ZlibEncoder& operator=(const ZlibEncoder&) = delete;
  ~ZlibEncoder() override { deflateEnd(&stream_); }

  void feed(std::string_view bytes, Flush flush, const ByteSink& sink) override {
    stream_.next_in = unsigned_data(bytes);
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = output_.data();
      stream_.avail_out = Output::size;
      if (deflate(&stream_, choose(flush, Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FINISH)) == Z_STREAM_ERROR) {
        throw Error("cannot compress a reply with zlib");
      }
      output_.pass_on(Output::size - stream_.avail_out, sink);
    } while (stream_.avail_out == 0);
  }

 private:
  z_stream stream_{};
  Output output_;
};

class ZlibDecoder final : public Decoder {
 public:
  // Without a format it is `deflate`, which servers send both with zlib's wrapping and without.
  explicit ZlibDecoder(std::optional<int> format) : format_(format) {
    if (inflateInit2(&stream_, format.value_or(zlib_format)) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ZlibDecoder(const ZlibDecoder&) = delete;
  ZlibDecoder& operator=(const ZlibDecoder&) = delete;
  ~ZlibDecoder() override { inflateEnd(&stream_); }

  void feed(std::string_view bytes, const ByteSink& sink) override {
    if (!format_ && !bytes.empty()) {
      // As the start of raw data, zlib's method 8 would be a stored block with padding that is set.
      format_ = (bytes.front() & 0x0F) == Z_DEFLATED ? zlib_format : raw_format;
      inflateReset2(&stream_, *format_);
    }
    while (!bytes.empty() && (!is_complete_ || begin_member(bytes.front()))) {
      bytes = inflate_member(bytes, sink);
    }
  }

  bool is_complete() const override { return is_complete_; }
  std::size_t largest_window() const override { return std::size_t{1} << MAX_WBITS; }
  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<ZlibEncoder>(format_.value_or(zlib_format));
  }

 private:
  bool begin_member(char first) {
    has_trailing_bytes_ = has_trailing_bytes_ || format_ != gzip_format || first != '\x1F';
    if (has_trailing_bytes_) {
      return false;
    }
    inflateReset(&stream_);
    is_complete_ = false;
    return true;
  }

  std::string_view inflate_member(std::string_view bytes, const ByteSink& sink) {
    stream_.next_in = unsigned_data(bytes);
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = output_.data();
      stream_.avail_out = Output::size;
      const int result = inflate(&stream_, Z_NO_FLUSH);
      if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
        throw damaged(format_ == gzip_format ? "gzip" : "deflate",
                      stream_.msg != nullptr ? stream_.msg : zError(result));
      }
      is_complete_ = result == Z_STREAM_END;
      output_.pass_on(Output::size - stream_.avail_out, sink);
    } while (!is_complete_ && stream_.avail_out == 0);
    return bytes.substr(bytes.size() - stream_.avail_in);
  }

  std::optional<int> format_;
  z_stream stream_{};
  bool is_complete_ = false;
  bool has_trailing_bytes_ = false;
  Output output_;
};

class BrotliEncoder final : public Encoder {
 public:
  BrotliEncoder() {
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, 1);
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_LGWIN, 18);
  }

  void feed(std::string_view bytes, Flush flush, const ByteSink& sink) override {
    const auto operation =
        choose(flush, BROTLI_OPERATION_PROCESS, BROTLI_OPERATION_FLUSH, BROTLI_OPERATION_FINISH);
    const std::uint8_t* input = unsigned_data(bytes);
    std::size_t left = bytes.size();
    do {
      std::uint8_t* next = output_.data();
      std::size_t room = Output::size;
      if (BrotliEncoderCompressStream(state_.get(), operation, &left, &input, &room, &next,
                                      nullptr) == BROTLI_FALSE) {
        throw Error("cannot compress a reply with Brotli");
      }
      output_.pass_on(Output::size - room, sink);
    } while (left > 0 || BrotliEncoderHasMoreOutput(state_.get()) == BROTLI_TRUE);
  }

 private:
  std::unique_ptr<BrotliEncoderState, void (*)(BrotliEncoderState*)> state_{
      allocated(BrotliEncoderCreateInstance(nullptr, nullptr, nullptr)),
      BrotliEncoderDestroyInstance};
  Output output_;
};

class BrotliDecoder final : public Decoder {
 public:
  void feed(std::string_view bytes, const ByteSink& sink) override {
    const std::uint8_t* input = unsigned_data(bytes);
    std::size_t left = bytes.size();
    for (bool has_more = !is_complete_; has_more;) {
      std::uint8_t* next = output_.data();
      std::size_t room = Output::size;
      const BrotliDecoderResult result =
          BrotliDecoderDecompressStream(state_.get(), &left, &input, &room, &next, nullptr);
      if (result == BROTLI_DECODER_RESULT_ERROR) {
        throw damaged("br", BrotliDecoderErrorString(BrotliDecoderGetErrorCode(state_.get())));
      }
      output_.pass_on(Output::size - room, sink);
      is_complete_ = result == BROTLI_DECODER_RESULT_SUCCESS;
      // It asks for input even while it has output that did not fit.
      has_more = !is_complete_ && room == 0;
    }
  }

  bool is_complete() const override { return is_complete_; }
  std::size_t largest_window() const override { return std::size_t{1} << BROTLI_MAX_WINDOW_BITS; }
  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<BrotliEncoder>();
  }

 private:
  std::unique_ptr<BrotliDecoderState, void (*)(BrotliDecoderState*)> state_{
      allocated(BrotliDecoderCreateInstance(nullptr, nullptr, nullptr)),
      BrotliDecoderDestroyInstance};
  bool is_complete_ = false;
  Output output_;
};

class ZstdEncoder final : public Encoder {
 public:
  ZstdEncoder() { ZSTD_CCtx_setParameter(state_.get(), ZSTD_c_compressionLevel, 1); }

  void feed(std::string_view bytes, Flush flush, const ByteSink& sink) override {
    const auto directive = choose(flush, ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end);
    ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
    std::size_t unflushed = 0;
    do {
      ZSTD_outBuffer output{output_.data(), Output::size, 0};
      unflushed = ZSTD_compressStream2(state_.get(), &output, &input, directive);
      if (ZSTD_isError(unflushed) != 0) {
        throw Error(std::string("cannot compress a reply: ") + ZSTD_getErrorName(unflushed));
      }
      output_.pass_on(output.pos, sink);
    } while (input.pos < input.size || (flush != Flush::later && unflushed > 0));
  }

 private:
  std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> state_{allocated(ZSTD_createCCtx()),
                                                                 ZSTD_freeCCtx};
  Output output_;
};

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder() { ZSTD_DCtx_setParameter(state_.get(), ZSTD_d_windowLogMax, zstd_window_bits); }

  void feed(std::string_view bytes, const ByteSink& sink) override {
    ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
    for (bool has_more = !bytes.empty(); has_more;) {
      ZSTD_outBuffer output{output_.data(), Output::size, 0};
      const std::size_t result = ZSTD_decompressStream(state_.get(), &output, &input);
      if (ZSTD_isError(result) != 0) {
        throw damaged("zstd", ZSTD_getErrorName(result));
      }
      output_.pass_on(output.pos, sink);
      is_complete_ = result == 0;
      has_more = input.pos < input.size || (!is_complete_ && output.pos == output.size);
    }
  }

  bool is_complete() const override { return is_complete_; }
  std::size_t largest_window() const override { return std::size_t{1} << zstd_window_bits; }
  std::unique_ptr<Encoder> make_encoder() const override { return std::make_unique<ZstdEncoder>(); }

 private:
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> state_{allocated(ZSTD_createDCtx()),
                                                                 ZSTD_freeDCtx};
  bool is_complete_ = false;
  Output output_;
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(std::string_view coding) {
  if (coding == "gzip" || coding == "x-gzip") {
    return std::make_unique<ZlibDecoder>(gzip_format);
  }
  if (coding == "deflate") {
    return std::make_unique<ZlibDecoder>(std::nullopt);
  }
  if (coding == "br") {
    return std::make_unique<BrotliDecoder>();
  }
  if (coding == "zstd") {
    return std::make_unique<ZstdDecoder>();
  }
  return nullptr;
}

}  // namespace provost
