#include "execution/channels/screen/host/screen_program.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/codec.h"
#include "base/files.h"
#include "base/frame.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "execution/channels/screen/host/answering.h"
#include "execution/channels/screen/host/attaching.h"
#include "execution/channels/screen/host/following_up.h"

namespace provost {
namespace {

std::string folder_path(const ScreenHost& host) {
  return "/proc/self/fd/" + std::to_string(host.folder.get());
}

std::string socket_path(const ScreenHost& host) {
  return folder_path(host) + "/driver.sock";
}

// A secret's variable has its placeholder, or else the value that was exposed.
ScreenRequest read_own_request() {
  auto request = from_json_text<ScreenRequest>(read_request_line(STDIN_FILENO), "the request");
  for (TypedSecret& secret : request.secrets) {
    const char* text = std::getenv(secret.name.c_str());
    if (text == nullptr) {
      throw Error("the environment does not have the secret " + secret.name);
    }
    secret.text = text;
  }
  return request;
}

PendingRequest from_now(ScreenRequest request) {
  return {std::move(request), ScreenClock::now().time_since_epoch().count()};
}

// So that nothing that the driver starts holds the program's streams, or writes to them.
void close_standard_streams() {
  const Descriptor nothing = open_file("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    check_call(dup2(nothing.get(), stream), "close a stream");
  }
}

void serve_client(ScreenDriver& driver, AttachedClients& attached, Descriptor client) {
  try {
    auto pending = from_json_text<PendingRequest>(read_request_line(client.get()), "the request");
    // Whoever has left while an earlier step ran wants nothing done any more.
    if (wait_readable(client.get(), Duration::zero()) ||
        attached.turns_away(pending.request, client.get())) {
      return;
    }
    if (pending.request.attaches_client()) {
      attached.add(std::move(pending.request), std::move(client));
    } else {
      const int code = answer_request(driver, std::move(pending), client.get(), client.get());
      write_all(client.get(), encode_frame(ScreenFrame::end, std::to_string(code)));
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has left, and cannot be told
  }
}

[[noreturn]] void serve_clients(ScreenDriver& driver, const Descriptor& listener) {
  AttachedClients attached(driver);
  while (true) {
    std::vector<pollfd> watched{{listener.get(), POLLIN}, {attached.descriptor(), POLLIN}};
    for (const int descriptor : driver.watched()) {
      watched.push_back({descriptor, POLLIN});
    }
    const auto wait = [&] { return poll(watched.data(), watched.size(), -1); };
    const int ready = check_call(retry_interrupted(wait), "wait for a request");
    const bool has_client = watched.front().revents != 0;
    const bool has_viewer = watched[1].revents != 0;
    if (ready > (has_client ? 1 : 0) + (has_viewer ? 1 : 0)) {
      driver.attend();
    }
    if (has_viewer) {
      attached.attend_viewers();
    }
    if (has_client) {
      if (Descriptor client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)); client) {
        serve_client(driver, attached, std::move(client));
      }
    }
    attached.report_to_detached();
  }
}

// Closes `failures` once it is ready.
[[noreturn]] void become_driver(const ScreenHost& host, const ScreenSetUp& set_up,
                                const Descriptor& listener, Descriptor failures) {
  try {
    setsid();
    close_standard_streams();
    const std::unique_ptr<ScreenDriver> driver = host.make_driver(set_up, folder_path(host));
    failures.close();
    serve_clients(*driver, listener);
  } catch (const std::exception& error) {
    if (failures) {
      write_all(failures.get(), error.what());
    }
  }
  _exit(screen_not_done);
}

// A driver holds the lock on its folder for as long as it lives. False if one does.
bool take_drivers_place(const ScreenHost& host) {
  while (flock(host.folder.get(), LOCK_EX | LOCK_NB) < 0) {
    if (connect_to_path(socket_path(host))) {
      return false;
    }
    std::this_thread::sleep_for(Duration(5));
  }
  return true;
}

int start_lasting_driver(const ScreenHost& host) {
  const ScreenRequest request = read_own_request();
  if (!take_drivers_place(host)) {
    return screen_done;
  }
  unlink(socket_path(host).c_str());
  const Descriptor listener = listen_on_path(socket_path(host));
  Pipe failures = make_pipe();
  if (check_call(fork(), "start the driver") == 0) {
    failures.read_end.close();
    become_driver(host, request.set_up, listener, std::move(failures.write_end));
  }
  failures.write_end.close();
  const std::string failure = read_to_end(failures.read_end.get(), mebibyte, "its failure");
  if (!failure.empty()) {
    throw Error(failure);
  }
  return screen_done;
}

int ask_lasting_driver(const ScreenHost& host) {
  const PendingRequest pending = from_now(read_own_request());
  const Descriptor driver =
      status_of(socket_path(host)) ? connect_to_path(socket_path(host)) : Descriptor();
  if (!driver) {
    return screen_no_driver;
  }
  write_all(driver.get(), to_json_text(pending, Emit::set_only) + "\n");
  std::optional<ClientInput> client;
  if (pending.request.attaches_client()) {
    client.emplace(driver.get(), pending.request.timeout);
  }
  for (FrameDecoder decoder; decoder.feed_from(driver.get());) {
    std::string passed;
    while (const std::optional<Frame> frame = decoder.next()) {
      if (frame->type_as<ScreenFrame>() == ScreenFrame::end) {
        write_all(STDOUT_FILENO, passed);
        return client && client->has_timed_out() ? screen_timed_out
                                                 : std::stoi(std::string(frame->payload));
      }
      append_frame(passed, *frame);
    }
    write_all(STDOUT_FILENO, passed);
  }
  return screen_driver_lost;
}

int answer_once(const ScreenHost& host, int output) {
  const ScreenRequest request = read_own_request();
  // What runs beside the steps may explain itself there.
  const Descriptor errors = duplicate(STDERR_FILENO);
  close_standard_streams();
  const std::unique_ptr<ScreenDriver> driver = host.make_driver(request.set_up, folder_path(host));
  const pid_t child = request.set_up.start.empty() ? -1 : check_call(fork(), "start the command");
  if (child == 0) {
    dup2(errors.get(), STDOUT_FILENO);
    dup2(errors.get(), STDERR_FILENO);
    host.execute(request.set_up.start);
  }
  if (auto failure =
          request.set_up.start_port == 0 ? std::nullopt : await_server(child, request.set_up)) {
    const PageFinding finding{.problem = std::move(*failure), .is_unserved = true};
    write_all(output, encode_frame(ScreenFrame::finding, to_json_text(finding)));
    return screen_not_done;
  }
  // A cancel ends this process and all that it has started, so nobody ever departs.
  const Pipe never = make_pipe();
  return answer_request(*driver, from_now(request), output, never.read_end.get());
}

}  // namespace

int run_screen_program(ScreenMode mode, const ScreenHost& host) {
  std::signal(SIGPIPE, SIG_IGN);
  // Only `once` gives up its own standard output. A lasting driver must not inherit a copy.
  const Descriptor copy = mode == ScreenMode::once ? duplicate(STDOUT_FILENO) : Descriptor();
  const int output = copy ? copy.get() : STDOUT_FILENO;
  try {
    switch (mode) {
      case ScreenMode::serve:
        return start_lasting_driver(host);
      case ScreenMode::ask:
        return ask_lasting_driver(host);
      case ScreenMode::once:
        return answer_once(host, output);
    }
  } catch (const std::exception& error) {
    write_all(output, encode_frame(ScreenFrame::problem, printable(error.what()) + "\n"));
  }
  return screen_not_done;
}

}  // namespace provost
