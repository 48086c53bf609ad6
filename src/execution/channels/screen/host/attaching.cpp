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

void send_refusal(int socket, std::string_view reason) {
  write_all(socket, encode_frame(ScreenFrame::problem, printable(reason) + "\n") +
                        encode_frame(ScreenFrame::end, std::to_string(screen_not_done)));
}

bool asks_to_take_over(const ScreenRequest& request) {
  return request.browser.empty() ? request.desktop.front().verb == DesktopVerb::take_over
                                 : request.browser.front().verb == BrowserVerb::take_over;
}

}  // namespace

void AttachedClients::add(ScreenRequest request, Descriptor socket) {
  const bool is_viewer = request.attaches_viewer();
  const bool takes_over = asks_to_take_over(request);
  request.desktop.clear();
  request.browser.clear();
  if (!is_viewer) {
    request.browser = {{.verb = BrowserVerb::tabs}};
  }
  request.timeout = time_for_last_report;
  requests_[socket.get()] = std::move(request);
  try {
    if (is_viewer) {
      viewers_.add(socket, takes_over);
    } else {
      driver_.attach(socket, time_to_attach);
    }
  } catch (const std::exception& error) {
    send_refusal(socket.get(), error.what());
  }
}

void AttachedClients::report_to_detached() {
  // More may leave while one gets its report.
  for (auto left = driver_.take_detached(); !left.empty(); left = driver_.take_detached()) {
    report_to(left);
  }
}

void AttachedClients::attend_viewers() {
  report_to(viewers_.attend());
}

bool AttachedClients::turns_away(const ScreenRequest& request, int socket) const {
  const bool uses_screen = !request.browser.empty() || !request.desktop.empty() || request.look ||
                           !request.looks.empty() || !request.last_picture.empty();
  if (!uses_screen || request.attaches_viewer() || request.stops_page ||
      !viewers_.is_taken_over()) {
    return false;
  }
  send_refusal(socket,
               "a person has taken this screen over, so nothing was sent; try again when "
               "they have handed it back");
  return true;
}

void AttachedClients::report_to(const std::vector<Descriptor>& left) {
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
