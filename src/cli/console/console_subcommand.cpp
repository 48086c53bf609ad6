#include "cli/console/console_subcommand.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/console_address.h"
#include "base/home.h"
#include "base/http/socket.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/console/console_bridge.h"
#include "cli/reply.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr int most_browser_connections = 256;

struct ServedConsole {
  ConsoleKeys keys;
  std::atomic<int> connections = 0;
};

// Whether it could be started.
bool open_in_browser(std::string url) {
  const bool has_screen =
      environment_variable("DISPLAY") || environment_variable("WAYLAND_DISPLAY");
  std::string program = environment_variable("BROWSER").value_or(has_screen ? "xdg-open" : "");
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&streams, stream, "/dev/null", O_RDWR, 0);
  }
  // In a session of its own, the browser outlives a Ctrl-C here.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const std::array<char*, 3> argv{program.data(), url.data(), nullptr};
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("PROVOST_TOKEN=")) {
      variables.push_back(*variable);
    }
  }
  variables.push_back(nullptr);
  pid_t child = 0;
  const bool has_started = !program.empty() && posix_spawnp(&child, argv[0], &streams, &attributes,
                                                            argv.data(), variables.data()) == 0;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  if (has_started) {
    std::thread([child] { waitpid(child, nullptr, 0); }).detach();
  }
  return has_started;
}

std::uint16_t console_port(const Arguments& arguments) {
  const auto port = parse_number<std::uint16_t>(arguments.value("port").value_or("0"));
  if (!port) {
    refuse_input("--port must be a number from 0 to 65535");
  }
  return *port;
}

void accept_browser(int listener, const std::shared_ptr<ServedConsole>& console) {
  Descriptor browser(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
  if (!browser || console->connections >= most_browser_connections) {
    return;
  }
  ++console->connections;
  std::thread([console, socket = std::move(browser)] {
    try {
      bridge_browser(socket.get(), console->keys);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has left
    }
    --console->connections;
  }).detach();
}

int serve_console(const Arguments& arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  // In the background, reading the terminal then fails and does not stop the process.
  std::signal(SIGTTIN, SIG_IGN);
  const std::uint16_t port = console_port(arguments);
  const auto caller = read_reply<Identity>(Client().get("/v1/identity"));
  const http::TcpListener listener = http::listen_on_host({std::string(console_address), port});
  const auto console = std::make_shared<ServedConsole>();
  const auto new_link = [&] {
    return "http://" + listener.address.text() +
           "/#code=" + console->keys.make_code(std::chrono::steady_clock::now());
  };
  const auto print_link = [&] {
    const std::string url = new_link();
    print((arguments.wants_json() ? json::serialize(json::object{{"url", url}}) : url) + "\n");
  };
  print_link();
  const bool has_opened = !arguments.has("no-open") && open_in_browser(new_link());
  remark(
      std::string(has_opened ? "opening" : "this link opens") + " the console as " +
      printable(caller.subject()) +
      ". A link works once, within 5 minutes; Enter prints another, and Ctrl-C ends the console");
  std::array<pollfd, 2> watched{{{listener.socket.get(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}};
  while (true) {
    retry_interrupted([&] { return poll(watched.data(), watched.size(), -1); });
    if (watched[0].revents != 0) {
      accept_browser(listener.socket.get(), console);
    }
    if (std::array<char, 256> typed{}; watched[1].revents != 0) {
      if (read(STDIN_FILENO, typed.data(), typed.size()) > 0) {
        print_link();
      } else {
        watched[1].fd = -1;
      }
    }
  }
}

}  // namespace

Subcommand console_subcommand() {
  return {"console",
          "",
          "Open the web console in a browser, signed in as you, and serve it until this command is "
          "ended.",
          "provost console --no-open --port 7421",
          {{"no-open", "",
            "Only print the link. Default: also open it, with $BROWSER or else xdg-open."},
           {"port", "PORT", "The port on 127.74.20.1, a loopback address. Default: a free one."}},
          serve_console};
}

}  // namespace provost::cli
