// What the daemon and a guest say to each other, as frames (base/frame.h) on one byte stream.
//
// A frame's channel is the number of the command that it is about. Input is sent only within
// `guest_input_window` of what the guest has passed on, so the guest can always read and a cancel
// never queues behind input. When the stream ends, the guest ends, and its environment with it.
//
// A frame that hands over a socket has that one descriptor attached to its first byte.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "contract/command.h"
#include "contract/result.h"

namespace provost {

inline constexpr int guest_protocol_version = 2;
inline constexpr std::size_t guest_input_window = 128 * kibibyte;

// `refused` frames about one command.
inline constexpr std::size_t most_refusals_reported = 1000;

// Between TERM and KILL when a command is stopped.
inline constexpr Duration stop_grace = std::chrono::seconds(2);

enum class GuestFrame : std::uint8_t {
  // To the guest.
  set_up = 1,  // the provider's own plan, before anything else
  start,       // a CommandStart
  input,
  end_input,
  signal,  // one byte
  cancel,

  // From the guest.
  ready = 64,  // a GuestReady
  failed,      // a GuestFailure; the guest then ends
  standard_output,
  standard_error,
  input_taken,  // a count of bytes, in decimal
  ended,        // a CommandEnd, sent when none of the command's processes is left
  connection,   // a Destination, and hands over the socket
  refused,      // a Destination
  ssh_agent,    // hands over the socket
};

// For commands that have an image as their root. Only `root` is a path of the guest.
struct ImageSettings {
  std::string root;
  std::string user;         // of a command that names none
  std::string cwd;          // likewise
  std::string workspace;    // a relative working folder starts here
  bool has_one_id = false;  // every user is the guest's own id

  static void describe(auto& self, auto& field) {
    field("root", self.root);
    field("user", self.user);
    field("cwd", self.cwd);
    field("workspace", self.workspace);
    field("has_one_id", self.has_one_id);
  }
};

// What a guest must know about the environment around it. Paths are inside the environment.
struct GuestSettings {
  std::vector<std::string> variables;       // NAME=VALUE for every command
  std::string collector;                    // the program behind Program::collect
  std::string base_folder;                  // below the workspace's overlay, if it has one
  std::vector<std::string> change_folders;  // all empty until something is changed
  bool writes_to_host = false;              // the workspace is the host's folder itself
  // Its other overlays, by their mount points as commands see them: a view of the lower layers.
  std::map<std::string, std::string> lower_views;
  std::optional<ImageSettings> image;

  std::string storage_folder;  // holds all that commands can write
  std::uint64_t disk_limit = 0;
  bool measure_disk = false;          // false: the storage's own size is the limit
  std::uint64_t file_size_limit = 0;  // 0: none
  std::uint64_t process_limit = 0;    // 0: something else enforces it

  static void describe(auto& self, auto& field) {
    field("variables", self.variables);
    field("collector", self.collector);
    field("base_folder", self.base_folder);
    field("change_folders", self.change_folders);
    field("writes_to_host", self.writes_to_host);
    field("lower_views", self.lower_views);
    field("image", self.image);
    field("storage_folder", self.storage_folder);
    field("disk_limit", self.disk_limit);
    field("measure_disk", self.measure_disk);
    field("file_size_limit", self.file_size_limit);
    field("process_limit", self.process_limit);
  }
};

struct GuestReady {
  int version = 0;

  static void describe(auto& self, auto& field) { field("version", self.version); }
};

struct GuestFailure {
  std::string message;
  int error_number = 0;

  static void describe(auto& self, auto& field) {
    field("message", self.message);
    field("errno", self.error_number);
  }
};

struct CommandStart {
  Command command;
  bool has_input = false;
  bool has_network = false;  // its connections are handed over, not refused

  static void describe(auto& self, auto& field) {
    Command::describe(self.command, field);
    field("has_input", self.has_input);
    field("has_network", self.has_network);
  }
};

struct CommandEnd {
  Ending ending;
  bool workspace_touched = false;
  std::string start_failure;  // why its program was never tried; empty if it was

  static void describe(auto& self, auto& field) {
    Ending::describe(self.ending, field);
    field("workspace_touched", self.workspace_touched);
    field("start_failure", self.start_failure);
  }
};

}  // namespace provost
