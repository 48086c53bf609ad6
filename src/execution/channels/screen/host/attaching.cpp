#include "execution/channels/screen/host/attaching.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/frame.h"
#include "base/text.h"
#include "execution/channels/screen/host/answering.h"

namespace provost {
namespace {

constexpr Duration time_to_attach = std::chrono::seconds(30);
constexpr Duration time_for_last_report = std::chrono::seconds(10);
constexpr Duration longest_poll = std::chrono::hours(1);

}  // namespace

void AttachedClients::add(ScreenRequest request, Descriptor socket) {
  request.browser = {{.verb = BrowserVerb::tabs}};
  request.timeout = time_for_last_report;
  requests_[socket.get()] = std::move(request);
  try {
    driver_.attach(socket, time_to_attach);
  } catch (const std::exception& error) {
    write_all(socket.get(), encode_frame(ScreenFrame::problem, printable(error.what()) + "\n") +
                                encode_frame(ScreenFrame::end, std::to_string(screen_not_done)));
  }
}

void AttachedClients::report_to_detached() {
  // More may leave while one gets its report.
  for (auto left = driver_.take_detached(); !left.empty(); left = driver_.take_detached()) {
    for (const Descriptor& socket : left) {
      PendingRequest last{std::move(requests_.at(socket.get())),
                          ScreenClock::now().time_since_epoch().count()};
      // Its socket is at its end, which here is no cancel.
      const int code = answer_request(driver_, std::move(last), socket.get(), -1);
      try {
        write_all(socket.get(), encode_frame(ScreenFrame::end, std::to_string(code)));
      } catch (const SystemError&) {  // NOLINT(bugprone-empty-catch): it cannot be told
      }
    }
  }
}

ClientInput::ClientInput(int driver, Duration timeout)
    : driver_(driver), thread_([this, timeout] {
        try {
          pass_on(timeout);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the answer tells of the driver
        }
        shutdown(driver_, SHUT_WR);
      }) {}

ClientInput::~ClientInput() {
  stop_.wake();
  shutdown(driver_, SHUT_WR);
}

void ClientInput::pass_on(Duration timeout) {
  const auto deadline = ScreenClock::now() + timeout;
  std::array<char, 64 * kibibyte> block;
  for (auto left = timeout; left > Duration::zero();
       left = std::chrono::ceil<Duration>(deadline - ScreenClock::now())) {
    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {stop_.descriptor(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(),
             static_cast<int>(std::min(left, longest_poll).count())) <= 0) {
      continue;
    }
    const std::size_t count = watched[1].revents != 0 ? 0 : read_some(STDIN_FILENO, block);
    if (count == 0) {
      return;
    }
    write_all(driver_, {block.data(), count});
  }
  has_timed_out_ = true;
}

}  // namespace provost
