// Whatever a guest that has been taken over sends to the daemon, descriptors included.
//
// The input is a list of messages. Each has a byte that says what to attach, a frame type, a size
// and that many bytes. Type 0 sends the bytes as they are, and any other makes a frame of them.

#include <cstdlib>

#include "base/codec.h"
#include "base/files.h"
#include "execution/providers/living_connection.h"
#include "support/scripted_guest.h"

namespace provost {
namespace {

constexpr int most_messages = 64;

void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

// The frames of a stream, encoded again, up to the first that is too large.
std::string frames_in(std::string_view stream, std::size_t step) {
  FrameDecoder decoder;
  std::string frames;
  try {
    for (std::size_t at = 0; at < stream.size(); at += step) {
      decoder.feed(stream.substr(at, step));
      while (const std::optional<Frame> frame = decoder.next()) {
        append_frame(frames, *frame);
      }
    }
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::too_large);
  }
  return frames;
}

// Returns the bytes that were sent.
std::string send_messages(std::string_view input, const ScriptedGuest& guest) {
  const Descriptor connection = make_socket_pair(SOCK_STREAM).first;
  const Descriptor packets = make_socket_pair(SOCK_SEQPACKET).first;
  const Pipe pipe = make_pipe();
  const std::vector<std::vector<int>> attachments{{},
                                                  {connection.get()},
                                                  {packets.get()},
                                                  {pipe.read_end.get()},
                                                  {connection.get(), packets.get()}};
  std::string stream;
  for (int count = 0; count < most_messages && input.size() > 3; ++count) {
    const std::string_view bytes = input.substr(3, static_cast<std::uint8_t>(input[2]));
    const std::string message =
        input[1] == 0 ? std::string(bytes) : encode_frame(input[1], bytes, 1);
    if (!message.empty()) {
      guest.say(message, attachments[static_cast<std::uint8_t>(input[0]) % attachments.size()]);
    }
    stream += message;
    input.remove_prefix(3 + bytes.size());
  }
  return stream;
}

void face_guest(std::string_view input) {
  ScriptedGuest guest;
  const std::string stream = send_messages(input, guest);
  const std::string frames = frames_in(stream, stream.size());
  require(stream.starts_with(frames) && frames_in(stream, 7) == frames);
  try {
    guest.run();
  } catch (const GuestLost& lost) {
    require(std::string_view(lost.what()).find('\n') == std::string_view::npos);
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::too_large);
  }
  for (const Descriptor& socket : guest.egress.sockets) {
    int type = 0;
    socklen_t size = sizeof type;
    require(getsockopt(socket.get(), SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
            type == SOCK_STREAM);
  }
}

// The messages follow the command's start, so that its channel is there to take them.
void face_living_guest(std::string_view input) {
  ScriptedGuest guest;
  guest.say(encode_frame(GuestFrame::attached, to_json_text(GuestReady{guest_protocol_version})));
  StreamWatcher watcher;
  const auto connection = LivingConnection::open(guest.take_daemon_end(), watcher);
  connection->set_egress(std::make_shared<RecordingEgress>());
  guest.links.input = [&](std::size_t) -> std::optional<std::string> {
    try {
      send_messages(input, guest);
    } catch (const SystemError& error) {
      require(error.code() == EPIPE || error.code() == ECONNRESET);
    }
    shutdown(guest.stream(), SHUT_WR);
    return std::nullopt;
  };
  try {
    connection->run({.argv = {"true"}}, guest.links, {});
  } catch (const GuestLost& lost) {
    require(std::string_view(lost.what()).find('\n') == std::string_view::npos);
  }
}

std::size_t count_open_descriptors() {
  return list_folder(open_folder("/proc/self/fd").get()).size();
}

}  // namespace
}  // namespace provost

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::size_t open_before = provost::count_open_descriptors();
  provost::face_guest({reinterpret_cast<const char*>(data), size});
  provost::face_living_guest({reinterpret_cast<const char*>(data), size});
  provost::require(provost::count_open_descriptors() == open_before);
  return 0;
}
