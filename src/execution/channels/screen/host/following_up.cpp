#include "execution/channels/screen/host/following_up.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <thread>

#include "base/codec.h"
#include "base/descriptor.h"
#include "base/text.h"
#include "contract/page_judging.h"
#include "execution/channels/screen/host/answering.h"

namespace provost {
namespace {

constexpr Duration interval_for_server(20);
constexpr Duration first_interval_of_looks(100);
constexpr Duration longest_interval_of_looks = std::chrono::seconds(2);

template <class Address>
bool accepts_connection(int family, const Address& address) {
  const Descriptor connection(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return connection && connect(connection.get(), reinterpret_cast<const sockaddr*>(&address),
                               sizeof address) == 0;
}

bool is_listened_on(std::uint16_t port) {
  return accepts_connection(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}) ||
         accepts_connection(AF_INET6, sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback});
}

// The answer to a request that nobody but the host has made.
class SideAnswer final : public ScreenClient {
 public:
  SideAnswer(ScreenDriver& driver, const ScreenRequest& request, ScreenClient& client)
      : client_(client) {
    try {
      driver.answer(request, *this);
    } catch (const std::exception& error) {
      problem_ += error.what();
    }
  }

  void send(ScreenFrame type, std::string_view payload) override {
    if (type == ScreenFrame::file) {
      is_in_picture_ =
          from_json_text<ScreenFile>(payload, "the file").kind == ScreenFileKind::screenshot;
    }
    if (type == ScreenFrame::finding) {
      finding_ = from_json_text<PageFinding>(payload, "the finding");
    } else if (type == ScreenFrame::problem) {
      problem_ += payload;
    } else if (type == ScreenFrame::data && is_in_picture_) {
      picture_ += payload;
    } else if (type == ScreenFrame::state || type == ScreenFrame::data ||
               (type == ScreenFrame::file && !is_in_picture_)) {
      client_.send(type, payload);
    }
  }

  int departure() const override { return client_.departure(); }

  PageFinding finding() const {
    return finding_.value_or(PageFinding{.problem = trim(problem_).empty()
                                                        ? "the browser gave no answer"
                                                        : to_utf8(trim(problem_))});
  }

  void pass_picture_on(const std::string& path) const {
    if (!picture_.empty() && !path.empty()) {
      client_.send(ScreenFrame::file, to_json_text(ScreenFile{.path = path}));
      client_.send(ScreenFrame::data, picture_);
    }
  }

 private:
  ScreenClient& client_;
  std::optional<PageFinding> finding_;
  std::string problem_;
  std::string picture_;
  bool is_in_picture_ = false;
};

void take_look(ScreenDriver& driver, const PageLook& look, ScreenRequest request,
               ScreenClient& client) {
  request.look = look.conditions;
  const ScreenClock::time_point last_start = ScreenClock::now() + look.settle;
  for (Duration interval = first_interval_of_looks;;
       interval = std::min(2 * interval, longest_interval_of_looks)) {
    const bool is_last = ScreenClock::now() >= last_start;
    request.pictures_unmet = is_last && !look.picture.empty();
    const SideAnswer answer(driver, request, client);
    const PageFinding finding = answer.finding();
    const auto left = std::chrono::ceil<Duration>(last_start - ScreenClock::now());
    if (is_last || (finding.problem.empty() && !find_unmet(look.conditions, finding)) ||
        wait_readable(client.departure(), std::clamp(left, Duration(), interval))) {
      answer.pass_picture_on(look.picture);
      client.send(ScreenFrame::finding, to_json_text(finding));
      return;
    }
  }
}

}  // namespace

// A command that exits with 0 may have left its server running.
std::optional<std::string> await_server(pid_t child, const ScreenSetUp& set_up) {
  const std::string port = "port " + std::to_string(set_up.start_port);
  const ScreenClock::time_point deadline = ScreenClock::now() + set_up.start_timeout;
  while (!is_listened_on(set_up.start_port)) {
    if (int status = 0; waitpid(child, &status, WNOHANG) == child && status != 0) {
      return "the server ended with " +
             (WIFEXITED(status) ? "exit " + std::to_string(WEXITSTATUS(status))
                                : "signal " + std::to_string(WTERMSIG(status))) +
             " before it listened on " + port;
    }
    if (ScreenClock::now() >= deadline) {
      return "nothing listened on " + port + " within " + format_duration(set_up.start_timeout);
    }
    std::this_thread::sleep_for(interval_for_server);
  }
  return std::nullopt;
}

void follow_up(ScreenDriver& driver, const ScreenRequest& request, ScreenClient& client) {
  ScreenRequest aside{.timeout = time_for_one_look, .profile_revision = request.profile_revision};
  for (const PageLook& look : request.looks) {
    take_look(driver, look, aside, client);
  }
  if (request.last_picture.empty()) {
    return;
  }
  if (request.desktop.empty()) {
    aside.browser = {{.verb = BrowserVerb::screenshot}};
  } else {
    aside.desktop = {{.verb = DesktopVerb::screenshot}};
  }
  SideAnswer(driver, aside, client).pass_picture_on(request.last_picture);
}

}  // namespace provost
