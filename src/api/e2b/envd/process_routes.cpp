// The service `process.Process`.

#include <csignal>

#include "api/e2b/envd/connect.h"
#include "api/rest/output_cursor.h"
#include "base/encoding.h"
#include "contract/validation.h"
#include "harness/e2b/inside/processes.h"
#include "harness/observe.h"

namespace provost::e2b {
namespace {

struct ProcessConfig {
  std::string cmd;
  std::vector<std::string> args;
  std::map<std::string, std::string> envs;
  std::optional<std::string> cwd;

  static void describe(auto& self, auto& field) {
    field("cmd", self.cmd);
    field("args", self.args);
    field("envs", self.envs);
    field("cwd", self.cwd);
  }
};

struct PtySize {
  std::uint16_t cols = 0;
  std::uint16_t rows = 0;

  static void describe(auto& self, auto& field) {
    field("cols", self.cols);
    field("rows", self.rows);
  }
};

struct Pty {
  PtySize size;

  TerminalSize terminal() const {
    const TerminalSize usual;
    return {size.rows > 0 ? size.rows : usual.rows, size.cols > 0 ? size.cols : usual.columns};
  }
  static void describe(auto& self, auto& field) { field("size", self.size); }
};

struct StartRequest {
  ProcessConfig process;
  std::optional<Pty> pty;
  std::string tag;
  bool takes_input = true;  // as clients expect that are too old to say

  static void describe(auto& self, auto& field) {
    field("process", self.process, required);
    field("pty", self.pty);
    field("tag", self.tag);
    field("stdin", self.takes_input);
  }
};

// Both in base64.
struct ProcessInput {
  std::optional<std::string> piped;
  std::optional<std::string> typed;

  static void describe(auto& self, auto& field) {
    field("stdin", self.piped);
    field("pty", self.typed);
  }
};

// What the methods for one process take. Each reads its own part.
struct ProcessMessage {
  ProcessSelector process;
  std::optional<Pty> pty;
  ProcessInput input;
  JsonText signal;  // a name or a number

  static void describe(auto& self, auto& field) {
    field("process", self.process);
    field("pty", self.pty);
    field("input", self.input);
    field("signal", self.signal);
  }
};

struct InputEvent {
  std::optional<ProcessMessage> start;
  std::optional<ProcessMessage> data;

  static void describe(auto& self, auto& field) {
    field("start", self.start);
    field("data", self.data);
  }
};

json::value process_event(std::string_view kind, json::object content) {
  return json::object{{"event", json::object{{kind, std::move(content)}}}};
}

// Exit code 0 must not hide lost output, or that the checks which policy requires have not passed.
json::object end_of(const Operation& operation) {
  const Ending& ending = operation.result.value().ending;
  int exit_code = ending.exit_code.value_or(-1);
  std::string status = ending.reason == EndReason::exited
                           ? "exit status " + std::to_string(exit_code)
                           : describe_ending(ending);
  if (exit_code == 0 &&
      (ending.reason == EndReason::output_limit || operation.verdict == Verdict::failed ||
       operation.verdict == Verdict::inconclusive)) {
    exit_code = -1;
    status = summarize(operation);
  }
  json::object end{
      {"exitCode", exit_code}, {"exited", ending.exit_code.has_value()}, {"status", status}};
  if (exit_code != 0 || !ending.succeeded()) {
    end["error"] = status;
  }
  return end;
}

void follow_process(ReplyStream& reply, const Workplace& place, const Process& process,
                    rest::OutputCursor cursor) {
  constexpr std::array streams{Stream::standard_output, Stream::standard_error};
  reply.send(process_event("start", {{"pid", process.pid}}));
  reply.keep_alive_with(process_event("keepalive", {}));
  LiveOperation& operation = *process.operation;
  const auto has_news = [&](const LiveOperation::Progress& progress) {
    return cursor.unread(streams[0], progress) + cursor.unread(streams[1], progress) > 0;
  };
  while (true) {
    const LiveOperation::Progress progress = await_progress(operation, reply.wait(), has_news);
    if (!has_news(progress)) {
      break;
    }
    for (const Stream stream : streams) {
      if (const std::string bytes = cursor.read(operation, stream, progress); !bytes.empty()) {
        const std::string_view name = process.action.terminal ? "pty" : name_of(stream);
        reply.send(process_event("data", {{name, to_base64(bytes)}}));
      }
    }
  }
  const std::shared_ptr<const Operation> outcome = operation.wait();
  place.require_result(*outcome);
  if (outcome->result.value().ending.reason == EndReason::timeout) {
    throw http::Problem(504, "the command was ended at its timeout");
  }
  reply.send(process_event("end", end_of(*outcome)));
}

void start_command(Call& call) {
  ReplyStream::serve(call, [&](ReplyStream& reply) {
    auto body = only_message<StartRequest>(call);
    ProcessRequest request{
        .action = {.argv = std::move(body.process.args),
                   .terminal = body.pty ? std::optional(body.pty->terminal()) : std::nullopt,
                   .env = std::move(body.process.envs),
                   .cwd = body.process.cwd.value_or("")},
        .tag = body.tag,
        .takes_input = body.takes_input,
        .timeout = reply.timeout()};
    request.action.argv.insert(request.action.argv.begin(), body.process.cmd);
    const Workplace place = workplace_of(call);
    follow_process(reply, place, start_process(place, std::move(request), reply.wait()), {});
  });
}

// Only what it prints from now on is sent.
void connect_to_command(Call& call) {
  ReplyStream::serve(call, [&](ReplyStream& reply) {
    const Workplace place = workplace_of(call);
    const Process process =
        find_process(place, only_message<ProcessMessage>(call).process, reply.wait());
    const LiveOperation::Progress progress = process.operation->progress();
    rest::OutputCursor cursor;
    cursor.move_to(Stream::standard_output, progress.output_bytes[0]);
    cursor.move_to(Stream::standard_error, progress.output_bytes[1]);
    follow_process(reply, place, process, cursor);
  });
}

void list_commands(Call& call) {
  json::array listed;
  for (const Process& process : list_processes(workplace_of(call), wait_of(call))) {
    const ExecAction& action = process.action;
    const bool has_folder = !action.cwd.empty() && action.cwd != "~";
    const ProcessConfig config{action.argv.front(),
                               {action.argv.begin() + 1, action.argv.end()},
                               action.env,
                               has_folder ? std::optional(action.cwd) : std::nullopt};
    json::object info{{"pid", process.pid}, {"config", to_json(config, Emit::set_only)}};
    if (!process.tag.empty()) {
      info["tag"] = process.tag;
    }
    listed.push_back(std::move(info));
  }
  call.reply(json::object{{"processes", std::move(listed)}});
}

Process selected_process(const Call& call, const ProcessMessage& message) {
  return find_process(workplace_of(call), message.process, wait_of(call));
}

void require_terminal(const Process& process, bool is_wanted) {
  if (process.action.terminal.has_value() != is_wanted) {
    refuse_input("the command with the pid " + std::to_string(process.pid) +
                 (is_wanted ? " has no terminal"
                            : " has a terminal; use `pty`, where Ctrl-D ends the input"));
  }
}

void pass_input(const Call& call, const Process& process, const ProcessInput& input) {
  require_terminal(process, input.typed.has_value());
  const std::optional<std::string> bytes =
      from_base64(input.typed.value_or(input.piped.value_or("")));
  if (!bytes) {
    refuse_input("the input is not base64 with padding");
  }
  send_input(process, *bytes, wait_of(call));
}

void resize_terminal(Call& call) {
  const auto message = call.body<ProcessMessage>();
  const Process process = selected_process(call, message);
  if (message.pty) {
    require_terminal(process, true);
    process.operation->interrupts().resize(message.pty->terminal());
  }
  call.reply(json::object());
}

void take_input(Call& call) {
  const auto message = call.body<ProcessMessage>();
  pass_input(call, selected_process(call, message), message.input);
  call.reply(json::object());
}

void take_streamed_input(Call& call) {
  ReplyStream::serve(call, [&](ReplyStream& reply) {
    std::optional<Process> process;
    read_messages(call, [&](std::string_view text) {
      // The token may have been revoked since the stream began.
      by_access_token({call.backend, call.head(), call.ids, call.query});
      const auto event = from_json_text<InputEvent>(text, "the message");
      if (event.start) {
        process = selected_process(call, *event.start);
      } else if (event.data && process) {
        pass_input(call, *process, event.data->input);
      } else if (event.data) {
        refuse_input("`start` must come before `data`");
      }
    });
    reply.send(json::object());
  });
}

void close_input(Call& call) {
  const Process process = selected_process(call, call.body<ProcessMessage>());
  require_terminal(process, false);
  process.operation->close_input();
  call.reply(json::object());
}

void send_signal(Call& call) {
  const auto message = call.body<ProcessMessage>();
  const std::string& name = message.signal.text;
  const bool kills = name == R"("SIGNAL_SIGKILL")" || name == "9";
  if (!kills && name != R"("SIGNAL_SIGTERM")" && name != "15") {
    refuse_input("`signal` must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
  }
  signal_process(selected_process(call, message), kills ? SIGKILL : SIGTERM, wait_of(call));
  call.reply(json::object());
}

}  // namespace

std::vector<Route> process_routes() {
  return {
      connect_route("/process.Process/Start", start_command),
      connect_route("/process.Process/Connect", connect_to_command),
      connect_route("/process.Process/List", list_commands),
      connect_route("/process.Process/Update", resize_terminal),
      connect_route("/process.Process/SendInput", take_input),
      connect_route("/process.Process/StreamInput", take_streamed_input, true),
      connect_route("/process.Process/CloseStdin", close_input),
      connect_route("/process.Process/SendSignal", send_signal),
  };
}

}  // namespace provost::e2b
