#include "execution/providers/remote/guest_link.h"

#include <sys/socket.h>

#include "base/codec.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unix_socket.h"

namespace provost {
namespace {

// Passes over what a living guest has yet to say.
void await_ready_frame(GuestStream& stream, Duration patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    while (const std::optional<Frame> frame = stream.next()) {
      const auto type = frame->type_as<GuestFrame>();
      if (type == GuestFrame::failed) {
        throw GuestLost("the environment cannot be used: " + read_failure(*frame).message);
      }
      if (type == GuestFrame::ready) {
        if (read_answer<GuestReady>(*frame).version != guest_protocol_version) {
          throw GuestLost("its provost-guest is from another version than provostd");
        }
        return;
      }
    }
    if (std::chrono::steady_clock::now() > deadline ||
        !wait_readable(stream.descriptor(), patience) || !stream.receive()) {
      throw GuestLost("the environment does not answer");
    }
  }
}

}  // namespace

GuestLink link_to_guest(FerryLink link, const Machine& machine, StreamWatcher& watcher,
                        Duration patience) {
  auto [own, fed] = make_socket_pair(SOCK_STREAM);
  const auto ferry = std::make_shared<Ferry>(Ferry::End::daemon, std::move(link), std::move(fed),
                                             machine.key + "\n");
  watcher.watch(ferry->descriptor(), [ferry, name = machine.name] {
    try {
      return ferry->turn();
    } catch (const std::exception& error) {
      log_line("the link to " + name + " has ended: " + abbreviate(printable(error.what()), 600));
      return false;
    }
  });
  GuestFrame first = GuestFrame::ready;
  if (!wait_readable(own.get(), patience) || recv(own.get(), &first, 1, MSG_PEEK) != 1) {
    throw GuestLost("the guest in " + machine.name + " does not answer");
  }
  return {std::move(own), first != GuestFrame::ready};
}

GuestStream stand_down(GuestLink link, Duration patience) {
  GuestStream stream(std::move(link.stream));
  if (link.is_living) {
    stream.send(encode_frame(GuestFrame::stand_down));
  }
  await_ready_frame(stream, patience);
  return stream;
}

GuestConnection set_up_guest(GuestStream idle, const RemotePlan& plan, Duration patience) {
  idle.send(encode_frame(GuestFrame::set_up, to_json_text(plan, Emit::set_only)));
  await_ready_frame(idle, patience);
  return GuestConnection(std::move(idle));
}

}  // namespace provost
