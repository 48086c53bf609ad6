#include "execution/gateway/relay/websocket_mask.h"

#include <utility>

#include "execution/gateway/relay/coding.h"

namespace provost {
namespace {

// In the first byte.
constexpr std::uint8_t final_bit = 0x80;
constexpr std::uint8_t extension_bits = 0x70;
constexpr std::uint8_t control_bit = 0x08;
constexpr std::uint8_t opcode_bits = 0x0F;
constexpr std::uint8_t continuation = 0;

// In the second.
constexpr std::uint8_t key_bit = 0x80;
constexpr std::uint8_t size_bits = 0x7F;
constexpr std::uint8_t size_in_two_bytes = 126;
constexpr std::uint8_t size_in_eight_bytes = 127;

std::size_t extra_size_bytes(std::uint8_t short_size) {
  if (short_size == size_in_eight_bytes) {
    return 8;
  }
  return short_size == size_in_two_bytes ? 2 : 0;
}

}  // namespace

WebSocketMask::WebSocketMask(SharedPatterns secrets, std::string& outbox)
    : secrets_(std::move(secrets)), redactor_(secrets_, MaskStyle::same_length), outbox_(outbox) {}

void WebSocketMask::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    if (has_whole_header()) {
      const std::string_view payload = bytes.substr(0, payload_left_);
      bytes.remove_prefix(payload.size());
      payload_left_ -= payload.size();
      take_payload(payload);
    } else {
      header_ += bytes.front();
      bytes.remove_prefix(1);
      if (!has_whole_header()) {
        continue;
      }
      begin_frame();
    }
    if (payload_left_ == 0) {
      end_frame();
    }
  }
}

bool WebSocketMask::has_whole_header() const {
  return header_.size() >= 2 && header_.size() == 2 + extra_size_bytes(header_[1] & size_bits);
}

void WebSocketMask::begin_frame() {
  const auto first = static_cast<std::uint8_t>(header_[0]);
  const auto second = static_cast<std::uint8_t>(header_[1]);
  if ((first & extension_bits) != 0 || (second & key_bit) != 0) {
    throw UnreadableReply("a WebSocket frame is compressed, masked or otherwise encoded");
  }
  is_final_ = (first & final_bit) != 0;
  is_control_ = (first & control_bit) != 0;
  payload_left_ = header_.size() == 2 ? second : 0;
  for (const char byte : std::string_view(header_).substr(2)) {
    payload_left_ = (payload_left_ << 8) | static_cast<std::uint8_t>(byte);
  }

  const std::uint8_t opcode = first & opcode_bits;
  const bool is_valid =
      is_control_ ? is_final_ && payload_left_ < size_in_two_bytes
                  : (opcode == continuation) == is_in_message_ && payload_left_ >> 63 == 0;
  if (!is_valid) {
    throw UnreadableReply("a WebSocket frame is out of order or too long");
  }
  if (is_control_) {
    return;
  }
  if (!std::exchange(is_in_message_, true)) {
    next_opcode_ = opcode;
  }
  // Masking keeps lengths, so the size of the last frame is known before its bytes are.
  if (is_final_) {
    write_header(final_bit | next_opcode_, std::exchange(held_, 0) + payload_left_);
  }
}

void WebSocketMask::take_payload(std::string_view bytes) {
  if (is_control_) {
    gathered_ += bytes;
    return;
  }
  if (is_final_) {
    redactor_.feed(bytes, [this](std::string_view masked) { outbox_ += masked; });
    return;
  }
  redactor_.feed(bytes, [this](std::string_view masked) { gathered_ += masked; });
  held_ = held_ + bytes.size() - gathered_.size();
  if (!gathered_.empty()) {
    write_header(std::exchange(next_opcode_, continuation), gathered_.size());
    outbox_ += gathered_;
    gathered_.clear();
  }
}

void WebSocketMask::end_frame() {
  if (is_control_) {
    outbox_ += header_;
    outbox_ += redact(secrets_, gathered_, MaskStyle::same_length);
    gathered_.clear();
  } else if (is_final_) {
    redactor_.finish([this](std::string_view masked) { outbox_ += masked; });
    is_in_message_ = false;
  }
  header_.clear();
}

void WebSocketMask::write_header(std::uint8_t first_byte, std::uint64_t size) {
  std::uint8_t short_size = size > 0xFFFF ? size_in_eight_bytes : size_in_two_bytes;
  if (size < size_in_two_bytes) {
    short_size = static_cast<std::uint8_t>(size);
  }
  outbox_ += static_cast<char>(first_byte);
  outbox_ += static_cast<char>(short_size);
  for (std::size_t left = extra_size_bytes(short_size); left > 0; --left) {
    outbox_ += static_cast<char>(size >> (8 * (left - 1)));
  }
}

}  // namespace provost
