#include "execution/providers/microvm/qemu.h"

#include <array>
#include <cmath>
#include <thread>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/hash.h"
#include "base/http/socket.h"
#include "base/text.h"
#include "execution/providers/remote/web_api.h"

namespace provost {
namespace {

constexpr std::string_view bare_machine =
    "-machine microvm,acpi=on -nodefaults -no-user-config -nic none -display none -no-reboot";
constexpr std::string_view usual_kernel_arguments = "console=ttyS0 quiet panic=-1 reboot=t pci=off";

// An emulated machine has the host's time stamp counter. On a busy host its kernel fails to measure
// that, and then hangs.
std::uint64_t counter_khz() {
#ifdef __x86_64__
  using Clock = std::chrono::steady_clock;
  static const std::uint64_t measured = [] {
    // A pair of readings counts only if the thread was not interrupted between them.
    const auto reading = [] {
      while (true) {
        const Clock::time_point before = Clock::now();
        const std::uint64_t ticks = __builtin_ia32_rdtsc();
        if (Clock::now() - before < std::chrono::microseconds(20)) {
          return std::pair(before, ticks);
        }
      }
    };
    const auto [began, first] = reading();
    std::this_thread::sleep_for(Duration(30));
    const auto [ended, last] = reading();
    return (last - first) * 1000 /
           static_cast<std::uint64_t>((ended - began) / std::chrono::microseconds(1));
  }();
  return measured;
#else
  throw Error(ErrorKind::unsupported, "microVMs need an x86-64 host");
#endif
}

std::string kernel_arguments(const Machine& machine, bool uses_kvm) {
  const MachineOptions options{sha256(machine.key), machine.shape.memory, machine.shape.pids + 1};
  std::string text = fmt::format("{} {}={}", usual_kernel_arguments, machine_variable,
                                 to_base64url(to_json_text(options)));
  if (!uses_kvm) {
    text += fmt::format(" tsc_early_khz={} tsc=reliable no_timer_check cryptomgr.notests",
                        counter_khz());
  }
  return text;
}

}  // namespace

std::vector<std::string> qemu_command(const Machine& machine, bool uses_kvm, bool loads_memory) {
  const MachineShape& shape = machine.shape;
  const auto port = [](std::string_view name, std::uint16_t number) {
    return fmt::format("-chardev socket,id={},host=127.0.0.1,port={},server=on,wait=off,nodelay=on",
                       name, number);
  };
  const auto disk = [](std::string_view name, std::string_view file, std::string_view options) {
    return fmt::format(
        "-drive id={0},file={1},format=raw,if=none,{2} -device "
        "virtio-blk-device,drive={0},serial={0}",
        name, file, options);
  };
  const std::array options{
      fmt::format("{} {} -daemonize", qemu_program, bare_machine),
      std::string(uses_kvm ? "-accel kvm -cpu host" : "-accel tcg,tb-size=128 -cpu max,la57=off"),
      fmt::format("-smp {} -m {}M", std::lround(std::ceil(shape.cpu.value_or(uses_kvm ? 2 : 1))),
                  (shape.memory + kernel_memory) / mebibyte),
      fmt::format("-kernel {} -initrd {} -serial file:{}", qemu_kernel, qemu_initramfs,
                  qemu_console),
      disk("system", qemu_system_disk, "readonly=on,file.locking=off"),
      disk("files", qemu_files_disk, "discard=unmap,file.locking=off"),
      port("monitor", qemu_monitor_port) +
          " -mon monitor,mode=control -device virtio-serial-device",
      fmt::format("{} -device virtserialport,chardev=control,name={}",
                  port("control", qemu_control_port), machine_control_port),
      fmt::format("{} -device virtserialport,chardev=ferry,name={}", port("ferry", qemu_ferry_port),
                  machine_ferry_port)};
  std::vector<std::string> command = split(join(options, " "), ' ');
  command.insert(command.end(), {"-append", kernel_arguments(machine, uses_kvm)});
  if (loads_memory) {
    command.insert(command.end(),
                   {"-incoming", fmt::format("exec:cat {0} && rm {0}", qemu_memory_file)});
  }
  return command;
}

std::vector<std::string> kvm_trial_command() {
  std::vector<std::string> command =
      split(fmt::format("{} {} -accel kvm -cpu host -m 192M -kernel {} -serial stdio -append",
                        qemu_program, bare_machine, qemu_kernel),
            ' ');
  command.emplace_back(usual_kernel_arguments);
  return command;
}

void LineSocket::send(std::string_view line) const {
  http::send_all(socket_.get(), std::string(line) + "\n", patience_);
}

std::string LineSocket::receive() {
  while (unread_.find('\n') == std::string::npos) {
    std::array<char, 4 * kibibyte> block;
    const std::string_view bytes = wait_readable(socket_.get(), patience_)
                                       ? http::receive_some(socket_.get(), block).value_or("")
                                       : "";
    if (bytes.empty() || unread_.append(bytes).size() > mebibyte) {
      throw Error(ErrorKind::unavailable, "the machine does not answer");
    }
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

QemuMonitor::QemuMonitor(Descriptor socket, Duration patience)
    : lines_(std::move(socket), patience), patience_(patience) {
  call("qmp_capabilities");
}

json::value QemuMonitor::call(std::string_view command, const json::object& arguments) {
  lines_.send(json::serialize(json::object{{"execute", command}, {"arguments", arguments}}));
  // Its greeting and its events come in between.
  for (int count = 0; count < 1000; ++count) {
    const json::value said = parse_json(lines_.receive(), "QEMU's answer");
    if (const json::value& result = member_below(said, "/return"); !result.is_null()) {
      return result;
    }
    if (!member_below(said, "/error").is_null()) {
      throw Error(fmt::format("QEMU refused `{}`: {}", command,
                              printable(text_below(said, "/error/desc"))));
    }
  }
  throw Error("QEMU does not answer");
}

void QemuMonitor::await(std::string_view query,
                        const std::function<bool(const std::string& status)>& is_done) {
  const auto deadline = std::chrono::steady_clock::now() + patience_;
  for (json::value found = call(query); !is_done(text_below(found, "/status"));
       found = call(query)) {
    if (text_below(found, "/status") == "failed" || std::chrono::steady_clock::now() > deadline) {
      throw Error("QEMU did not copy the machine's memory: " +
                  printable(text_below(found, "/error-desc")));
    }
    std::this_thread::sleep_for(Duration(10));
  }
}

void QemuMonitor::save_memory() {
  call("stop");
  call("migrate-set-parameters", {{"max-bandwidth", 64 * gibibyte}});
  call("migrate", {{"uri", fmt::format("exec:cat >{0}.new && mv {0}.new {0}", qemu_memory_file)}});
  await("query-migrate", [](const std::string& status) { return status == "completed"; });
}

void QemuMonitor::resume() {
  await("query-status", [](const std::string& status) {
    return status != "inmigrate" && status != "finish-migrate";
  });
  call("cont");
}

}  // namespace provost
