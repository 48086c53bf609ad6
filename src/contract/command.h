// A command for an environment, and what it is connected to while it runs.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "contract/check.h"
#include "contract/egress.h"
#include "contract/environment_spec.h"
#include "contract/terminal_size.h"

namespace provost {

// All but `argv` are Provost's own. They read their request from standard input.
enum class Program : std::uint8_t {
  argv,
  apply_patch,  // a patch.diff, onto the workspace
  put_files,    // a JSON array of CheckFile, over whatever is at those paths
  collect,      // see collection.h
  files,        // the FileAction that is argv[0], as JSON, with the rights of a command
  probe,        // exits 0 if the probe that is argv[0] passes now; see living_terms.h
  screen,       // drives a browser or a desktop; see screen_protocol.h
  mirror,       // sends or receives the changes to whole folders; see mirror_protocol.h
};
constexpr auto names_of(Program) {
  return names("argv", "apply_patch", "put_files", "collect", "files", "probe", "screen", "mirror");
}

struct Command {
  Program program = Program::argv;
  std::vector<std::string> argv;
  std::map<std::string, std::string> env;  // on top of the environment's own
  std::string cwd;                         // absolute, or relative to the workspace or to `~`
  Duration timeout{};                      // 0: none
  std::uint64_t output_limit = 0;          // both streams together; 0: none
  // All output is then standard output, and input is what is typed.
  std::optional<TerminalSize> terminal;
  std::string user;       // in an image; empty: the environment's own
  ResourceBudget limits;  // for its own processes, within those of the environment
  // In a living environment: a command with an id that is known there is followed, and not started.
  // One without an id ends with the daemon.
  std::string id;

  static void describe(auto& self, auto& field) {
    field("program", self.program);
    field("argv", self.argv);
    field("env", self.env);
    field("cwd", self.cwd);
    field("timeout_ms", self.timeout);
    field("output_limit", self.output_limit);
    field("terminal", self.terminal);
    field("user", self.user);
    field("limits", self.limits);
    field("id", self.id);
  }
};

// How other threads reach the one that runs an operation's commands.
class Interrupts {
 public:
  // Lasts: every later command of the operation is cancelled too.
  void cancel();
  bool cancelled() const { return cancelled_; }

  // For the running command's process group. `number` is 1 to 64.
  void signal(int number);
  std::vector<int> take_signals();
  // The others, such as SIGPIPE from a reader that left, are meant for the action and no check.
  void pass_only_ending_signals() { passes_all_ = false; }

  // For its terminal. Only the latest size counts.
  void resize(TerminalSize size);
  std::optional<TerminalSize> take_size();

  // Cancelled, or sent a signal by which a person ends a job. No check starts after that.
  bool asked_to_end() const { return cancelled_ || got_ending_signal_; }

  // Readable after cancel(), signal(), resize(), or a wake() that announces more input.
  const Wakeup& wakeup() const { return wakeup_; }

 private:
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> got_ending_signal_ = false;
  std::atomic<bool> passes_all_ = true;
  std::atomic<std::uint64_t> signals_ = 0;
  std::atomic<std::uint32_t> size_ = 0;  // rows, then columns; 0: no change
  Wakeup wakeup_;
};

// Never blocks. Returns up to that many bytes; "" if none is ready yet; nothing at the end.
using InputSource = std::function<std::optional<std::string>(std::size_t at_most)>;
using OutputSink = std::function<void(Stream stream, std::string_view bytes)>;

InputSource input_from_text(std::string text);
// The file must stay open while the command runs.
InputSource input_from_file(int file);

struct CommandLinks {
  InputSource input;  // empty: no input
  OutputSink output;
  Interrupts* interrupts = nullptr;  // null: only its timeout can stop it
  Egress* egress = nullptr;          // null: connections are refused, and not reported

  // For a command with an id. The guest keeps each stream from `kept_output(stream)` on, which
  // counts the bytes that a later daemon will not ask for again; unset, all that `output` took.
  std::function<std::uint64_t(Stream)> kept_output;
  // Told the command's pid, as the environment sees it, once it has its user and its folder.
  std::function<void(int pid)> on_start;
  // Set by a later daemon: the command must be known, and its streams go on from these offsets.
  std::optional<std::array<std::uint64_t, 2>> resume_at;
};

}  // namespace provost
