#include "execution/channels/screen/host/answering.h"

#include <array>

#include "base/error.h"
#include "base/frame.h"
#include "base/text.h"
#include "execution/channels/screen/host/following_up.h"

namespace provost {
namespace {

constexpr std::size_t longest_request = 256 * mebibyte;
constexpr std::size_t largest_piece = mebibyte;
// A driver gives up a little early, so that it can still say why.
constexpr Duration time_for_last_words(250);

class FrameWriter final : public ScreenClient {
 public:
  FrameWriter(int output, int departure) : output_(output), departure_(departure) {}

  void send(ScreenFrame type, std::string_view payload) override {
    const bool is_bytes =
        type == ScreenFrame::text || type == ScreenFrame::problem || type == ScreenFrame::data;
    for (; is_bytes && payload.size() > largest_piece; payload.remove_prefix(largest_piece)) {
      write(encode_frame(type, payload.substr(0, largest_piece)));
    }
    write(encode_frame(type, payload));
  }

  int departure() const override { return departure_; }

 private:
  void write(const std::string& frame) {
    try {
      if (!has_left_) {
        write_all(output_, frame);
      }
    } catch (const SystemError&) {
      has_left_ = true;
    }
  }

  int output_;
  int departure_;
  bool has_left_ = false;
};

int take_steps(ScreenDriver& driver, const ScreenRequest& request, ScreenClock::time_point deadline,
               ScreenClient& client) {
  try {
    if (request.timeout <= Duration::zero()) {
      throw Error("an earlier step took all of this one's time, so nothing was sent");
    }
    if (driver.answer(request, client)) {
      return screen_done;
    }
  } catch (const std::exception& error) {
    client.send(ScreenFrame::problem, printable(error.what()) + "\n");
  }
  return ScreenClock::now() + time_for_last_words >= deadline ? screen_timed_out : screen_not_done;
}

}  // namespace

std::string read_request_line(int descriptor) {
  std::string line;
  std::array<char, 64 * kibibyte> block;
  while (!line.ends_with('\n')) {
    const std::size_t count = read_some(descriptor, block);
    if (count == 0 || line.size() > longest_request) {
      throw Error("the request is incomplete, or longer than " + format_size(longest_request));
    }
    line.append(block.data(), count);
  }
  return line;
}

int answer_request(ScreenDriver& driver, PendingRequest pending, int output, int departure) {
  FrameWriter client(output, departure);
  ScreenRequest& request = pending.request;
  const auto deadline =
      ScreenClock::time_point(ScreenClock::duration(pending.asked_at)) + request.timeout;
  request.timeout = std::chrono::ceil<Duration>(deadline - ScreenClock::now());
  const int code = take_steps(driver, request, deadline, client);
  follow_up(driver, request, client);
  return code;
}

}  // namespace provost
