#include "execution/providers/kubernetes/exec_socket.h"

#include <wslay/wslay.h>

#include "base/encoding.h"
#include "base/ids.h"
#include "base/text.h"

namespace provost {
namespace {

class ExecSocket final : public Wrapping {
 public:
  ExecSocket() {
    const wslay_event_callbacks callbacks{.recv_callback = feed,
                                          .send_callback = put,
                                          .genmask_callback = make_mask,
                                          .on_msg_recv_callback = take};
    if (wslay_event_context_client_init(&context_, &callbacks, this) != 0) {
      throw std::bad_alloc();
    }
    wslay_event_config_set_max_recv_msg_length(context_, 16 * mebibyte);
  }
  ExecSocket(const ExecSocket&) = delete;
  ExecSocket& operator=(const ExecSocket&) = delete;
  ~ExecSocket() override { wslay_event_context_free(context_); }

  void wrap(std::string_view bytes, std::string& wire) override {
    const std::string message = std::string(1, standard_input).append(bytes);
    const wslay_event_msg queued{WSLAY_BINARY_FRAME, unsigned_bytes(message), message.size()};
    wslay_event_queue_msg(context_, &queued);
    flush(wire);
  }

  void unwrap(std::string_view wire, std::string& bytes, std::string& reply) override {
    unread_ = wire;
    const int failure = wslay_event_recv(context_);
    bytes = std::exchange(output_, {});
    flush(reply);
    if (bytes.empty() &&
        (failure != 0 || !remark_.empty() || wslay_event_want_read(context_) == 0)) {
      throw Error(remark_.empty() ? "the API server has closed it" : remark_);
    }
  }

 private:
  static constexpr char standard_input = 0;
  static constexpr char standard_output = 1;

  static ExecSocket& of(void* self) { return *static_cast<ExecSocket*>(self); }

  static ssize_t feed(wslay_event_context_ptr context, std::uint8_t* buffer, std::size_t size,
                      int /*flags*/, void* self) {
    std::string_view& unread = of(self).unread_;
    if (unread.empty()) {
      wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
      return -1;
    }
    const std::size_t count = unread.copy(reinterpret_cast<char*>(buffer), size);
    unread.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  static ssize_t put(wslay_event_context_ptr /*context*/, const std::uint8_t* data,
                     std::size_t size, int /*flags*/, void* self) {
    of(self).unsent_.append(reinterpret_cast<const char*>(data), size);
    return static_cast<ssize_t>(size);
  }

  static int make_mask(wslay_event_context_ptr /*context*/, std::uint8_t* buffer, std::size_t size,
                       void* /*self*/) {
    random_bytes(size).copy(reinterpret_cast<char*>(buffer), size);
    return 0;
  }

  static void take(wslay_event_context_ptr /*context*/, const wslay_event_on_msg_recv_arg* message,
                   void* self) {
    const std::string_view content(reinterpret_cast<const char*>(message->msg),
                                   message->msg_length);
    if (message->opcode == WSLAY_BINARY_FRAME && !content.empty()) {
      (content.front() == standard_output ? of(self).output_ : of(self).remark_) +=
          content.substr(1);
      of(self).remark_.resize(std::min<std::size_t>(of(self).remark_.size(), kibibyte));
    }
  }

  void flush(std::string& wire) {
    wslay_event_send(context_);
    wire += std::exchange(unsent_, {});
  }

  wslay_event_context_ptr context_ = nullptr;
  std::string_view unread_;
  std::string unsent_;
  std::string output_;
  std::string remark_;
};

}  // namespace

http::Fields exec_handshake() {
  return {{"Upgrade", "websocket"},
          {"Sec-WebSocket-Version", "13"},
          {"Sec-WebSocket-Key", to_base64(random_bytes(16))},
          {"Sec-WebSocket-Protocol", "v5.channel.k8s.io, v4.channel.k8s.io"}};
}

std::unique_ptr<Wrapping> exec_wrapping() {
  return std::make_unique<ExecSocket>();
}

}  // namespace provost
