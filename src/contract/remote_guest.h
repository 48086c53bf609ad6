// A guest that some other engine has started: in a container, a pod, a microVM or a hosted sandbox.
//
// `provost-guest serve` waits for daemons. A daemon has the engine start `provost-guest relay`
// beside it, whose standard input and output are a ferry (execution/providers/ferry/ferry.h). The
// first line on it is the machine's key. The guest knows only the key's hash, and takes a stream
// from nobody else.
//
// A guest that runs nothing says `ready`, takes a RemotePlan as `set_up`, and says `ready` again.
// When the stream ends before `live_on`, it ends all processes, keeps the files, and waits for the
// next daemon.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "contract/guest_protocol.h"

namespace provost {

inline constexpr std::string_view remote_guest_program = "/.provost/bin/provost-guest";
inline constexpr std::string_view remote_storage = "/.provost/state";
inline constexpr std::string_view remote_home = "/home/agent";
// Nothing else can be written there.
inline constexpr std::array<std::string_view, 5> remote_writable_folders{
    "/workspace", remote_home, "/tmp", remote_storage, "/run/provost"};

// Where an engine lets the guest choose. A relay has the next id, so no command can signal it.
inline constexpr unsigned remote_uid = 1000;

// Then a guest that runs nothing and has seen no daemon ends, and its files with it.
inline constexpr Duration longest_remote_wait = std::chrono::days(7);

// The argument of `provost-guest serve`, as JSON. Commands can read it.
struct ServeOptions {
  std::string key_hash;
  // Set if `provost-guest fence` has redirected the network to this TCP port and the next for UDP.
  std::uint16_t fenced_port = 0;
  // It is one process of somebody else's sandbox, and makes its folders there.
  bool is_lodger = false;

  static void describe(auto& self, auto& field) {
    field("key_hash", self.key_hash, required);
    field("fenced_port", self.fenced_port);
    field("is_lodger", self.is_lodger);
  }
};

// Of a microVM, whose first process is `provost-guest`. In base64url, it is the value of this
// variable on the kernel's command line.
inline constexpr std::string_view machine_variable = "provost_machine";
struct MachineOptions {
  std::string key_hash;
  std::uint64_t memory = 0;
  std::uint64_t pids = 0;

  static void describe(auto& self, auto& field) {
    field("key_hash", self.key_hash, required);
    field("memory", self.memory, required);
    field("pids", self.pids, required);
  }
};

// Its two serial ports. A line on the first has the time in nanoseconds and some random letters.
// The machine takes both up, starts a new relay on the second, and sends the line back.
inline constexpr std::string_view machine_control_port = "provost.control";
inline constexpr std::string_view machine_ferry_port = "provost.ferry";

struct RemotePlan {
  GuestSettings guest;
  std::string gateway_folder;
  std::map<std::string, std::string> gateway_files;  // by name, in base64

  static void describe(auto& self, auto& field) {
    field("guest", self.guest);
    field("gateway_folder", self.gateway_folder);
    field("gateway_files", self.gateway_files);
  }
};

}  // namespace provost
