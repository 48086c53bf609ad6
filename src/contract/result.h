// The raw result of a command: what happened, with no judgement of whether it was good.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fields.h"

namespace provost {

enum class EndReason : std::uint8_t {
  exited,
  signaled,
  timeout,
  cancelled,
  memory_limit,
  disk_limit,
  pids_limit,
  output_limit,
};
constexpr auto names_of(EndReason) {
  return names("exited", "signaled", "timeout", "cancelled", "memory_limit", "disk_limit",
               "pids_limit", "output_limit");
}

struct ResourceUsage {
  std::uint64_t wall_ms = 0;
  std::uint64_t cpu_ms = 0;
  std::uint64_t peak_memory_mb = 0;

  static void describe(auto& self, auto& field) {
    field("wall_ms", self.wall_ms);
    field("cpu_ms", self.cpu_ms);
    field("peak_memory_mb", self.peak_memory_mb);
  }
};

// How a command ended. Exactly one of exit_code and signal is set.
struct Ending {
  std::optional<int> exit_code;
  std::optional<int> signal;
  EndReason reason = EndReason::exited;
  ResourceUsage usage;
  // How often a command that then failed was refused a connection or a request.
  std::uint64_t network_attempts = 0;

  bool succeeded() const { return reason == EndReason::exited && exit_code == 0; }

  static void describe(auto& self, auto& field) {
    field("exit_code", self.exit_code);
    field("signal", self.signal);
    field("reason", self.reason);
    field("usage", self.usage);
    field("network_attempts", self.network_attempts);
  }
};

// As in "exit 3", "signal 9" or "timeout".
std::string describe_ending(const Ending& ending);

// One output stream: an excerpt for reading, and a reference to all of it.
struct OutputExcerpt {
  std::string text;  // always UTF-8
  std::uint64_t bytes = 0;
  std::uint64_t omitted_bytes = 0;
  std::optional<std::string> artifact_id;  // absent when nothing was printed

  static void describe(auto& self, auto& field) {
    field("text", self.text);
    field("bytes", self.bytes);
    field("omitted_bytes", self.omitted_bytes);
    field("artifact_id", self.artifact_id);
  }
};

struct ExecutionResult {
  Ending ending;
  OutputExcerpt standard_output;
  OutputExcerpt standard_error;
  bool partial = false;  // the command was stopped before its own end
  // Of the standard input that was streamed to the command, which no ticket can bind beforehand.
  std::optional<std::string> streamed_input_hash;
  std::optional<int> status;  // of the HTTP reply to a call

  static void describe(auto& self, auto& field) {
    Ending::describe(self.ending, field);
    field("stdout", self.standard_output);
    field("stderr", self.standard_error);
    field("partial", self.partial);
    field("stdin_hash", self.streamed_input_hash);
    field("status", self.status);
  }
};

}  // namespace provost
