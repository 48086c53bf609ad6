#include "execution/gateway/ssh/key_exchange.h"

#include <cstdint>

#include "base/error.h"
#include "base/units.h"
#include "execution/gateway/ssh/ssh_wire.h"

namespace provost {
namespace {

constexpr std::size_t most_bytes = 256 * kibibyte;
constexpr std::size_t most_bytes_before_packets = 8 * kibibyte;

// RFC 4253, 5656 and 4419.
constexpr std::uint8_t new_keys = 21;
constexpr std::uint8_t reply_or_group = 31;
constexpr std::uint8_t group_exchange_reply = 33;

}  // namespace

bool KeyExchangeReader::feed(std::string_view bytes) {
  bytes_.append(bytes.substr(0, most_bytes - bytes_.size()));
  if (!has_version_ && !read_version()) {
    return bytes_.size() < most_bytes_before_packets;
  }
  try {
    return read_packets() && bytes_.size() < most_bytes;
  } catch (const Error&) {
    return false;
  }
}

bool KeyExchangeReader::read_version() {
  const std::string_view text = std::string_view(bytes_).substr(0, most_bytes_before_packets);
  while (!has_version_ && read_until_ < text.size()) {
    if (text[read_until_++] == '\n') {
      has_version_ = text.substr(version_at_).starts_with("SSH-");
      version_at_ = has_version_ ? version_at_ : read_until_;
    }
  }
  return has_version_;
}

bool KeyExchangeReader::read_packets() {
  while (bytes_.size() - read_until_ >= 4) {
    SshReader stream(std::string_view(bytes_).substr(read_until_));
    const std::size_t size = stream.number();
    if (size > bytes_.size() - read_until_ - 4) {
      return size < most_bytes;
    }
    read_until_ += 4 + size;
    SshReader packet(stream.bytes(size));
    const std::size_t padding = packet.byte();
    if (padding >= size || !read_message(packet.bytes(size - 1 - padding))) {
      return false;
    }
  }
  return true;
}

bool KeyExchangeReader::read_message(std::string_view payload) {
  SshReader message(payload);
  const std::uint8_t type = message.byte();
  if (type != reply_or_group && type != group_exchange_reply) {
    return type != new_keys;
  }
  const std::string_view host_key = message.string();
  message.string();  // the server's share of the session's secret
  // A group is just two numbers, and the reply is still to come.
  if (message.at_end()) {
    return type == reply_or_group;
  }
  reply_ = {std::string(host_key), std::string(message.string()), version_at_ != 0};
  return false;
}

}  // namespace provost
