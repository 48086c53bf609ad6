// Masks the secrets in the frames that a WebSocket server sends (RFC 6455, section 5).
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "control/secrets/redaction/redactor.h"

namespace provost {

// A message in one frame stays in one frame. A fragmented message may be cut at other places, so
// that a control frame never waits for held bytes. Nothing is held past the end of a message.
class WebSocketMask {
 public:
  WebSocketMask(SharedPatterns secrets, std::string& outbox);

  void use(const SharedPatterns& secrets) { redactor_.use(secrets_ = secrets); }

  // Throws UnreadableReply for a frame that breaks the protocol or uses an extension.
  void feed(std::string_view bytes);

  // Whether the stream could end here without a loss.
  bool is_between_messages() const { return header_.empty() && !is_in_message_; }

 private:
  bool has_whole_header() const;
  void begin_frame();
  void take_payload(std::string_view bytes);
  void end_frame();
  void write_header(std::uint8_t first_byte, std::uint64_t size);

  SharedPatterns secrets_;
  Redactor redactor_;
  std::string& outbox_;

  std::string header_;  // of the current frame
  bool is_final_ = false;
  bool is_control_ = false;
  std::uint64_t payload_left_ = 0;
  std::string gathered_;  // of a control frame, or for the next fragment

  bool is_in_message_ = false;
  std::uint8_t next_opcode_ = 0;  // the message's own until a frame of it has been written
  std::uint64_t held_ = 0;        // by the redactor
};

}  // namespace provost
