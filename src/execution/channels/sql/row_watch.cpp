#include "execution/channels/sql/row_watch.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>

#include "execution/channels/errand.h"

namespace provost {
namespace {

constexpr Duration time_between_counts(10);
// With room for the protocol's own bytes, so that no row that fits the output is cut.
constexpr std::uint64_t largest_row = 2 * largest_channel_output;

}  // namespace

RowWatch::RowWatch(int tcp_socket)
    : socket_(duplicate(tcp_socket)),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

std::uint64_t RowWatch::bytes_read() const {
  tcp_info counts{};
  socklen_t size = sizeof counts;
  int unread = 0;
  getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &counts, &size);
  ioctl(socket_.get(), FIONREAD, &unread);
  return counts.tcpi_bytes_received - std::min<std::uint64_t>(counts.tcpi_bytes_received, unread);
}

void RowWatch::watch(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { stopping_.wake(); });
  std::uint64_t results = 0;
  std::uint64_t read_before = 0;
  while (!wait_readable(stopping_.descriptor(), time_between_counts)) {
    const std::uint64_t read = bytes_read();
    if (const std::uint64_t latest = results_; latest != results) {
      results = latest;
      read_before = read;
    } else if (read > read_before + largest_row) {
      has_cut_connection_ = true;
      shutdown(socket_.get(), SHUT_RDWR);
      return;
    }
  }
}

}  // namespace provost
