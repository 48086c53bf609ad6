// What the daemon and a guest say to each other, as frames (base/frame.h) on one byte stream.
//
// A frame's channel is a number that the daemon chose for a command or a request. Input is sent
// only within a window of what the guest has passed on, so the guest can always read and a cancel
// never queues behind input. Where commands run at once, output has such a window too, so the
// daemon can always read and no command waits for another's reader.
//
// When the stream ends, the guest ends, and its environment with it. After `live_on` it waits for
// another stream instead, and begins each with `attached`.
//
// Descriptors are attached to the first byte of their frame.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "contract/command.h"
#include "contract/result.h"

namespace provost {

inline constexpr int guest_protocol_version = 3;

// Provost's own programs move whole files.
constexpr std::size_t input_window_of(Program program) {
  return program == Program::argv ? 128 * kibibyte : 2 * mebibyte;
}
constexpr std::size_t output_window_of(Program program) {
  return program == Program::argv ? 512 * kibibyte : 2 * mebibyte;
}

// Of Program::argv, and as many again of Provost's own.
inline constexpr std::size_t most_commands_at_once = 256;

// As the first argument of Program::probe, this has the boundary checked. The second is `host` or
// `image`, and each further one is DEVICE:INODE:PATH of something that must not be there.
inline constexpr std::string_view boundary_probe = "boundary";

// `refused` frames from the start of one command to that of the next.
inline constexpr std::size_t most_refusals_reported = 1000;

// Between TERM and KILL when a command is stopped.
inline constexpr Duration stop_grace = std::chrono::seconds(2);

// Whether a guest may name it.
inline bool is_well_formed(const Destination& destination) {
  constexpr std::size_t longest_host_name = 253;
  const std::string& host = destination.host;
  return !host.empty() && host.size() <= longest_host_name &&
         host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
}

enum class GuestFrame : std::uint8_t {
  // To the guest.
  set_up = 1,  // the provider's own plan, before anything else
  start,       // a CommandStart, with its cgroup files
  input,
  end_input,
  signal,  // one byte
  cancel,
  resize,        // a TerminalSize
  output_taken,  // an OutputTaken
  unfollow,      // the daemon wants no more of the command
  forget,        // the id of a command that has ended
  live_on,       // an Expiry, with the socket on which later daemons connect if it has none
  set_expiry,    // an Expiry
  set_network,   // "on", or nothing
  freeze,        // answered with `done`
  thaw,          // answered with `done`
  connect,       // an InsidePort; answered with `port` or `done`
  stand_down,    // a remote guest ends all processes, and says `ready` again

  // From the guest.
  ready = 64,  // a GuestReady
  failed,      // a GuestFailure; the guest then ends
  standard_output,
  standard_error,
  input_taken,  // a count of bytes, in decimal
  ended,        // a CommandEnd
  connection,   // a Destination, and hands over the socket
  refused,      // a Destination
  ssh_agent,    // hands over the socket
  attached,     // a GuestReady, after the first `activity`
  activity,     // a GuestActivity, whenever it changes
  done,         // why the request failed, or nothing
  port,         // hands over a socket that is connected, or about to be
  started,      // a pid, in decimal; only if asked for, and never from an older guest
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

  std::string storage_folder;              // holds all that commands can write
  std::vector<std::string> other_storage;  // or these hold the rest
  std::uint64_t disk_limit = 0;
  bool measure_disk = false;          // false: the storage's own size is the limit
  std::uint64_t file_size_limit = 0;  // 0: none
  std::uint64_t process_limit = 0;    // 0: something else enforces it
  bool names_cgroup_limits = false;  // as the reason of an ending; the daemon cannot see the cgroup

  static void describe(auto& self, auto& field) {
    field("variables", self.variables);
    field("collector", self.collector);
    field("base_folder", self.base_folder);
    field("change_folders", self.change_folders);
    field("writes_to_host", self.writes_to_host);
    field("lower_views", self.lower_views);
    field("image", self.image);
    field("storage_folder", self.storage_folder);
    field("other_storage", self.other_storage);
    field("disk_limit", self.disk_limit);
    field("measure_disk", self.measure_disk);
    field("file_size_limit", self.file_size_limit);
    field("process_limit", self.process_limit);
    field("names_cgroup_limits", self.names_cgroup_limits);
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

struct GuestActivity {
  bool is_busy = false;
  bool is_frozen = false;

  bool operator==(const GuestActivity&) const = default;
  static void describe(auto& self, auto& field) {
    field("busy", self.is_busy);
    field("frozen", self.is_frozen);
  }
};

struct Expiry {
  std::optional<Time> at;

  static void describe(auto& self, auto& field) { field("at", self.at); }
};

struct InsidePort {
  std::uint16_t port = 0;
  bool is_ipv6 = false;

  static void describe(auto& self, auto& field) {
    field("port", self.port);
    field("ipv6", self.is_ipv6);
  }
};

// A position in each of a command's two output streams.
struct OutputOffsets {
  std::array<std::uint64_t, 2> of{};

  std::uint64_t total() const { return of[0] + of[1]; }
  static void describe(auto& self, auto& field) {
    field("stdout", self.of[0]);
    field("stderr", self.of[1]);
  }
};

struct OutputTaken {
  std::uint64_t count = 0;  // since the last such frame
  OutputOffsets kept;       // no daemon will ask again for what comes before

  static void describe(auto& self, auto& field) {
    field("count", self.count);
    field("kept", self.kept);
  }
};

struct CommandStart {
  Command command;
  bool has_input = false;
  bool has_network = false;      // before `live_on`: its connections are handed over, not refused
  std::size_t cgroup_files = 0;  // its first process writes 0 to each
  std::optional<OutputOffsets> resume_at;  // it must be known already
  bool wants_pid = false;

  static void describe(auto& self, auto& field) {
    Command::describe(self.command, field);
    field("has_input", self.has_input);
    field("has_network", self.has_network);
    field("cgroup_files", self.cgroup_files);
    field("resume_at", self.resume_at);
    field("wants_pid", self.wants_pid);
  }
};

struct CommandEnd {
  Ending ending;
  bool workspace_touched = false;  // not told after `live_on`
  bool had_neighbours = false;     // other commands' processes were there at some time
  std::string start_failure;       // why its program was never tried; empty if it was
  std::string follow_failure;      // why this channel tells no more of a command that was started

  static void describe(auto& self, auto& field) {
    Ending::describe(self.ending, field);
    field("workspace_touched", self.workspace_touched);
    field("had_neighbours", self.had_neighbours);
    field("start_failure", self.start_failure);
    field("follow_failure", self.follow_failure);
  }
};

}  // namespace provost
