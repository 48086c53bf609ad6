#include "api/websocket/websocket.h"

#include <list>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "base/text.h"

namespace provost::websocket {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;

constexpr std::size_t handshake_key_size = 24;
constexpr std::size_t longest_farewell = 123;
// For a client to take the last messages and the close frame.
constexpr Duration time_to_part = std::chrono::seconds(2);

class Conversation {
 public:
  // The socket may be a TCP one too; nothing here asks for its address.
  Conversation(int socket, Party& party) : party_(party) {
    stream_.next_layer().assign({}, duplicate(socket).release());
  }

  bool accept(const http::Head& head, const http::Fields& fields, std::size_t largest_message) {
    beast::http::request<beast::http::empty_body> request(beast::http::verb::get, "/", 11);
    for (const http::Field& field : head.fields) {
      request.insert(field.name, field.value);
    }
    stream_.read_message_max(largest_message);
    stream_.auto_fragment(false);
    stream_.set_option(
        beast::websocket::stream_base::decorator([fields](beast::websocket::response_type& reply) {
          reply.set(beast::http::field::server, "provost");
          for (const http::Field& field : fields) {
            reply.set(field.name, field.value);
          }
        }));
    beast::error_code failure;
    stream_.accept(request, failure);
    return !failure;
  }

  void run() {
    for (const Wakeup* wakeup : party_.wakeups()) {
      watch(watched_.emplace_back(loop_, duplicate(wakeup->descriptor()).release()));
    }
    for (advance(); !is_over_ && !farewell_; advance()) {
      loop_.run_one();
    }
    const auto deadline = std::chrono::steady_clock::now() + time_to_part;
    while (!is_over_ && loop_.run_one_until(deadline) > 0) {
      advance();
    }
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): the handler runs later, from the loop
  void watch(asio::posix::stream_descriptor& descriptor) {
    descriptor.async_read_some(
        asio::buffer(&count_, sizeof count_),
        // NOLINTNEXTLINE(misc-no-recursion)
        [this, &descriptor](beast::error_code, std::size_t) { watch(descriptor); });
  }

  void advance() {
    if (!farewell_) {
      farewell_ = party_.farewell();
    }
    if (is_over_) {
      return;
    }
    if (!is_reading_ && !farewell_ && party_.has_room()) {
      read();
    }
    if (!is_writing_) {
      write();
    }
  }

  void read() {
    is_reading_ = true;
    stream_.async_read(incoming_, [this](beast::error_code failure, std::size_t size) {
      is_reading_ = false;
      is_over_ = is_over_ || failure;
      if (!failure) {
        party_.take({static_cast<const char*>(incoming_.data().data()), size});
        incoming_.clear();
      }
    });
  }

  void write() {
    outgoing_ = party_.next();
    is_writing_ = outgoing_ || farewell_;
    if (outgoing_) {
      stream_.async_write(asio::buffer(*outgoing_), [this](beast::error_code failure, std::size_t) {
        is_writing_ = false;
        is_over_ = is_over_ || failure;
      });
    } else if (farewell_) {
      const beast::websocket::close_reason reason(beast::websocket::close_code::going_away,
                                                  abbreviate(*farewell_, longest_farewell));
      stream_.async_close(reason, [this](beast::error_code) { is_over_ = true; });
    }
  }

  Party& party_;
  beast::flat_buffer incoming_;
  std::optional<std::string> outgoing_;
  std::optional<std::string> farewell_;
  std::uint64_t count_ = 0;  // of a wakeup; reading it clears that
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool is_over_ = false;
  asio::io_context loop_{1};
  beast::websocket::stream<asio::local::stream_protocol::socket, false> stream_{loop_};
  std::list<asio::posix::stream_descriptor> watched_;
};

}  // namespace

void require_handshake(const http::Head& request) {
  if (request.method != "GET" || request.is_http_1_0 || !request.lists("Upgrade", "websocket") ||
      !request.lists("Connection", "Upgrade") || request.field("Sec-WebSocket-Version") != "13" ||
      !request.field("Host") ||
      request.field("Sec-WebSocket-Key").value_or("").size() != handshake_key_size) {
    throw Error(ErrorKind::invalid, "this route needs the handshake of a WebSocket, version 13");
  }
}

void serve(http::Exchange& exchange, const http::Fields& fields, std::size_t largest_message,
           Party& party) {
  // The library writes the reply, and a client sends nothing before it has that.
  Conversation conversation(exchange.upgrade("websocket").socket, party);
  if (conversation.accept(exchange.request().head, fields, largest_message)) {
    conversation.run();
  }
}

}  // namespace provost::websocket
