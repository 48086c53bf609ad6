// QEMU's command line, and its monitor. Paths and ports are those of its sandbox.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/json.h"
#include "execution/providers/remote/engine.h"

namespace provost {

inline constexpr std::string_view qemu_program = "qemu-system-x86_64";
inline constexpr std::string_view qemu_kernel = "/boot/kernel";
inline constexpr std::string_view qemu_initramfs = "/boot/initramfs";
inline constexpr std::string_view qemu_system_disk = "/boot/system";
inline constexpr std::string_view qemu_files_disk = "/tmp/files";
inline constexpr std::string_view qemu_memory_file = "/tmp/memory";
inline constexpr std::string_view qemu_console = "/tmp/console";

inline constexpr std::uint16_t qemu_monitor_port = 4000;
inline constexpr std::uint16_t qemu_control_port = 4001;
inline constexpr std::uint16_t qemu_ferry_port = 4002;

// What the machine has beyond the limit of its commands, for its kernel.
inline constexpr std::uint64_t kernel_memory = 192 * mebibyte;

// It returns once QEMU listens, which goes on in the background.
std::vector<std::string> qemu_command(const Machine& machine, bool uses_kvm, bool loads_memory);

// Boots the kernel without a disk, so that it ends at once with a panic on standard output.
std::vector<std::string> kvm_trial_command();

// Lines of text on a socket. Throws `unavailable` if one is late, or very long.
class LineSocket {
 public:
  LineSocket(Descriptor socket, Duration patience)
      : socket_(std::move(socket)), patience_(patience) {}

  void send(std::string_view line) const;
  std::string receive();

 private:
  Descriptor socket_;
  Duration patience_;
  std::string unread_;
};

class QemuMonitor {
 public:
  QemuMonitor(Descriptor socket, Duration patience);

  json::value call(std::string_view command, const json::object& arguments = {});

  // The machine stands still afterwards, with its disks written out.
  void save_memory();
  // Waits for a memory file that is being loaded.
  void resume();

 private:
  void await(std::string_view query, const std::function<bool(const std::string& status)>& is_done);

  LineSocket lines_;
  Duration patience_;
};

}  // namespace provost
