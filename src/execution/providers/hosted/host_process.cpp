#include "execution/providers/hosted/host_process.h"

#include <endian.h>
#include <sys/socket.h>

#include <cstring>
#include <future>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/http/socket.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unix_socket.h"

namespace provost {
namespace {

// The Connect protocol puts a byte of flags and a size before each message of a stream.
constexpr std::size_t envelope_size = 5;
constexpr std::size_t largest_event = 16 * mebibyte;
// A relay says something far more often.
constexpr Duration longest_quiet = std::chrono::minutes(3);

std::unique_ptr<http::Call> begin_process(const WebApi& agent, const std::vector<std::string>& argv,
                                          bool has_input, Duration patience,
                                          Descriptor* socket = nullptr) {
  const json::object process{
      {"cmd", argv.front()}, {"args", json::array(argv.begin() + 1, argv.end())}, {"cwd", "/"}};
  const std::string message =
      json::serialize(json::object{{"process", process}, {"stdin", has_input}});
  const std::uint32_t size = htobe32(static_cast<std::uint32_t>(message.size()));
  const std::string body = std::string(1, '\0')
                               .append(reinterpret_cast<const char*>(&size), sizeof size)
                               .append(message);
  std::unique_ptr<http::Call> call = agent.begin(
      {"POST",
       "/process.Process/Start",
       {{"Content-Type", "application/connect+json"}, {"Connect-Protocol-Version", "1"}},
       body},
      patience, socket);
  if (call->head().status != 200) {
    agent.require({call->head()}, "start a process");
  }
  return call;
}

void read_events(http::Call& call, const std::function<void(const json::value& event)>& take) {
  std::string unread;
  call.read_body([&](std::string_view bytes) {
    std::string_view rest = unread.append(bytes);
    while (rest.size() >= envelope_size) {
      std::uint32_t size = 0;
      std::memcpy(&size, &rest[1], sizeof size);
      size = be32toh(size);
      if (size > largest_event) {
        throw Error("the host sent an event that is too large");
      }
      if (rest.size() < envelope_size + size) {
        break;
      }
      const json::value message = parse_json(rest.substr(envelope_size, size), "the host's event");
      if (!member_below(message, "/error").is_null()) {
        throw Error("the host says: " +
                    abbreviate(printable(text_below(message, "/error/message")), 600));
      }
      take(member_below(message, "/event"));
      rest.remove_prefix(envelope_size + size);
    }
    unread.erase(0, unread.size() - rest.size());
  });
}

struct Piped {
  std::shared_ptr<const WebApi> agent;
  Descriptor own;  // the other end of the caller's socket
  Descriptor connection;
  std::unique_ptr<http::Call> call;
  std::promise<json::value> pid;
  std::function<void()> on_input;

  void pass_output() {
    bool has_pid = false;
    try {
      read_events(*call, [&](const json::value& event) {
        if (const json::value& told = member_below(event, "/start/pid");
            !told.is_null() && !std::exchange(has_pid, true)) {
          pid.set_value(told);
        }
        http::send_all(own.get(), from_base64(text_below(event, "/data/stdout")).value_or(""));
      });
    } catch (const http::ConnectionLost&) {
      shutdown(connection.get(), SHUT_RDWR);
    } catch (const std::exception& error) {
      log_line(error.what());
    }
    if (!has_pid) {
      pid.set_value(nullptr);
    }
    shutdown(own.get(), SHUT_RDWR);
  }

  void pass_input(const json::value& known_pid) const {
    const json::object process{{"pid", known_pid}};
    try {
      std::string block(512 * kibibyte, '\0');
      while (const std::size_t count = read_some(own.get(), block)) {
        const json::object input{{"stdin", to_base64({block.data(), count})}};
        agent->require(agent->ask("POST", "/process.Process/SendInput",
                                  json::object{{"process", process}, {"input", input}}),
                       "take input");
        on_input();
      }
      agent->ask("POST", "/process.Process/SendSignal",
                 json::object{{"process", process}, {"signal", "SIGNAL_SIGKILL"}});
    } catch (const Error&) {
      shutdown(own.get(), SHUT_RDWR);  // which is how its user learns of it
    }
    shutdown(connection.get(), SHUT_RDWR);
  }
};

}  // namespace

void run_at_host(const WebApi& agent, const std::vector<std::string>& argv, Duration patience) {
  std::string said;
  bool has_succeeded = false;
  read_events(*begin_process(agent, argv, false, patience), [&](const json::value& event) {
    said +=
        from_base64(text_below(event, "/data/stderr")).value_or("").substr(0, 600 - said.size());
    if (const json::value& end = member_below(event, "/end"); !end.is_null()) {
      has_succeeded =
          member_below(end, "/exitCode").is_null() || member_below(end, "/exitCode") == 0;
    }
  });
  if (!has_succeeded) {
    throw Error("a command at the host failed: " + printable(trim(said)));
  }
}

Descriptor start_at_host(const std::shared_ptr<const WebApi>& agent,
                         const std::vector<std::string>& argv, WorkerPool& workers,
                         std::function<void()> on_input) {
  auto [own, callers] = make_socket_pair(SOCK_STREAM);
  widen_socket(callers.get());
  const auto piped = std::make_shared<Piped>();
  piped->agent = agent;
  piped->on_input = std::move(on_input);
  piped->own = std::move(own);
  piped->call = begin_process(*agent, argv, true, longest_quiet, &piped->connection);
  workers.start([piped, pid = piped->pid.get_future().share()] { piped->pass_input(pid.get()); });
  workers.start([piped] { piped->pass_output(); });
  return std::move(callers);
}

}  // namespace provost
