// Reads what an SSH server sends in the clear (RFC 4253), up to its reply in the first key
// exchange. That holds its host key and its signature of the session id.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace provost {

struct KeyExchangeReply {
  std::string host_key;
  std::string signature;
  // Other text came before the server's version. The protocol allows that, but it is also how a web
  // server's reply looks when someone has uploaded a forged key exchange.
  bool followed_other_text = false;
};

class KeyExchangeReader {
 public:
  // Returns false when it needs no more: it has the reply, the bytes are not SSH, or 256 KiB have
  // come. It must not be fed after that.
  bool feed(std::string_view bytes);

  const std::optional<KeyExchangeReply>& reply() const { return reply_; }

 private:
  bool read_version();
  bool read_packets();
  bool read_message(std::string_view payload);

  std::string bytes_;
  std::size_t read_until_ = 0;
  std::size_t version_at_ = 0;  // until it is found, the start of the line being read
  bool has_version_ = false;
  std::optional<KeyExchangeReply> reply_;
};

}  // namespace provost
