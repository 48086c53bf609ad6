#include "api/replicas/passage.h"

#include <poll.h>

#include <array>
#include <vector>

#include "base/descriptor.h"
#include "base/http/socket.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr int silence_before_a_look_ms = 1000;
// As long as a server gives a client to take more of a reply.
constexpr int longest_stall_in_seconds = 600;

// Reads from one side only when the other has taken all.
class Passage {
 public:
  Passage(http::Exchange& exchange, int replica) : exchange_(exchange), replica_(replica) {
    set_nonblocking(replica);
    to_replica_ = head_for_replica();
    if (exchange.expects_more_body() && head_.lists("Expect", "100-continue")) {
      to_client_ = "HTTP/1.1 100 Continue\r\n\r\n";
    }
    read_body();
    to_replica_ += is_upgrade_ ? exchange.take_surplus() : "";
  }

  void run(const std::function<bool()>& is_still_there) {
    for (int stalled = 0; !has_ended_ || !to_client_.empty();) {
      if (take_turn()) {
        stalled = 0;
      } else if (to_client_.empty() ? !is_still_there() : ++stalled > longest_stall_in_seconds) {
        throw http::ConnectionLost("the replica has gone, or the client does not read");
      }
    }
    if (!exchange_.has_replied()) {
      throw http::ConnectionLost("the replica closed the connection before it had answered");
    }
  }

 private:
  std::string head_for_replica() const {
    http::Fields fields = head_.fields;
    std::erase_if(fields, [](const http::Field& field) {
      return http::equal_ignoring_case(field.name, "Connection") ||
             http::equal_ignoring_case(field.name, "Expect");
    });
    fields.push_back({"Connection", is_upgrade_ ? "Upgrade, close" : "close"});
    return http::format_head(
        head_.method + " " + head_.target + (head_.is_http_1_0 ? " HTTP/1.0" : " HTTP/1.1"),
        fields);
  }

  // False if nothing has happened.
  bool take_turn() {
    const bool reads_client = to_replica_.empty() && (is_upgrade_ || exchange_.expects_more_body());
    const bool reads_replica = to_client_.empty() && !has_ended_;
    const auto events = [](bool reads, const std::string& unsent) {
      return static_cast<short>((reads ? POLLIN : 0) | (unsent.empty() ? 0 : POLLOUT));
    };
    // One that has sent all of a plain request and then ends its side has left.
    const bool only_listens = !is_upgrade_ && !exchange_.expects_more_body();
    const short of_replica = events(reads_replica, to_replica_);
    std::array watched{
        pollfd{exchange_.socket(), static_cast<short>(events(reads_client, to_client_) |
                                                      (only_listens ? POLLRDHUP : 0))},
        pollfd{of_replica == 0 ? -1 : replica_, of_replica}};
    const auto wait = [&] {
      return poll(watched.data(), watched.size(), silence_before_a_look_ms);
    };
    if (check_call(retry_interrupted(wait), "wait for another replica") == 0) {
      return false;
    }
    if (reads_client && watched[0].revents != 0) {
      read_client();
    } else if ((watched[0].revents & ~POLLOUT) != 0) {
      throw http::ConnectionLost("the client has left");
    }
    write_replica();
    if (reads_replica && watched[1].revents != 0) {
      read_replica();
    }
    if (!to_client_.empty()) {
      to_client_.erase(0, http::send_some(exchange_.socket(), to_client_));
    }
    return true;
  }

  void read_body() {
    const std::string body = exchange_.receive_body();
    if (!head_.field("Transfer-Encoding")) {
      to_replica_ += body;
      return;
    }
    to_replica_ += body.empty() ? "" : http::as_chunk(body);
    to_replica_ += exchange_.expects_more_body() ? "" : http::as_chunk("");
  }

  void read_client() {
    if (exchange_.expects_more_body()) {
      read_body();
      return;
    }
    const std::optional<std::string_view> bytes = http::receive_some(exchange_.socket(), buffer_);
    if (bytes && bytes->empty()) {
      throw http::ConnectionLost("the client has left");
    }
    to_replica_ = bytes.value_or("");
  }

  // It may have answered without waiting for the rest.
  void write_replica() {
    try {
      if (!to_replica_.empty()) {
        to_replica_.erase(0, http::send_some(replica_, to_replica_));
      }
    } catch (const http::ConnectionLost&) {
      to_replica_.clear();
    }
  }

  void read_replica() {
    const std::optional<std::string_view> bytes = http::receive_some(replica_, buffer_);
    has_ended_ = bytes && bytes->empty();
    to_client_ = bytes.value_or("");
    if (!to_client_.empty()) {
      exchange_.note_own_reply(false);
    }
  }

  http::Exchange& exchange_;
  const int replica_;
  const http::Head& head_ = exchange_.request().head;
  const bool is_upgrade_ = head_.field("Upgrade").has_value();
  std::string to_replica_;
  std::string to_client_;
  bool has_ended_ = false;
  std::vector<char> buffer_ = std::vector<char>(64 * kibibyte);
};

}  // namespace

void pass_through(http::Exchange& exchange, int replica,
                  const std::function<bool()>& is_still_there) {
  Passage(exchange, replica).run(is_still_there);
}

}  // namespace provost
