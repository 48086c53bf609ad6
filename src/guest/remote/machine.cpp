#include <fcntl.h>
#include <linux/random.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <functional>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "guest/remote/programs.h"

namespace provost {
namespace {

constexpr auto longest_wait_for_device = std::chrono::seconds(30);
constexpr const char* commands_cgroup = "/sys/fs/cgroup/commands";

void mount_at(const std::string& target, const char* type, const std::string& source,
              unsigned long flags = MS_NOSUID, const char* options = "") {
  check_call(mount(source.c_str(), target.c_str(), type, flags, options), "mount", target);
}

// Their names begin with their place in the order.
void load_modules() {
  std::vector<FolderEntry> modules = list_folder(open_folder("/modules").get());
  std::ranges::sort(modules, {}, &FolderEntry::name);
  for (const FolderEntry& module : modules) {
    const std::string path = "/modules/" + module.name;
    if (syscall(SYS_finit_module, open_file(path, O_RDONLY).get(), "", 0) < 0 && errno != EEXIST) {
      throw SystemError(errno, "load", path);
    }
  }
}

// By what the file `label` in its folder below `kind` says.
std::string find_device(const std::string& kind, const std::string& label, std::string_view name) {
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_device;
  while (std::chrono::steady_clock::now() < deadline) {
    for (const FolderEntry& entry : list_folder(open_folder(kind).get())) {
      const auto text = read_file_if_present(path_below(path_below(kind, entry.name), label));
      if (text && trim(*text) == name && status_of("/dev/" + entry.name)) {
        return "/dev/" + entry.name;
      }
    }
    std::this_thread::sleep_for(Duration(5));
  }
  throw Error("the machine has no device " + std::string(name));
}

// The system is read-only. All that can be written is on the second disk.
void mount_disks() {
  make_folders("/system");
  make_folders("/files");
  mount_at("/system", "squashfs", find_device("/sys/block", "serial", "system"),
           MS_RDONLY | MS_NOSUID | MS_NODEV);
  mount_at("/files", "ext4", find_device("/sys/block", "serial", "files"), MS_NOSUID | MS_NODEV,
           "noinit_itable,discard");
  for (int number = 0; const std::string_view folder : remote_writable_folders) {
    const std::string source = "/files/" + std::to_string(number++);
    make_folders(source, 0755);
    check_call(chown(source.c_str(), remote_uid, remote_uid), "hand over", source);
    mount_at("/system" + std::string(folder), "", source, MS_BIND);
  }
}

pid_t start_child(const std::function<void()>& work) {
  const pid_t pid = check_call(fork(), "start a process");
  if (pid == 0) {
    try {
      work();
    } catch (const std::exception& error) {
      log_line(error.what());
    }
    _exit(0);
  }
  return pid;
}

void make_devices() {
  mount_at("dev", "tmpfs", "tmpfs", MS_NOSUID, "mode=755,size=64k");
  for (const std::string name : {"null", "zero", "full", "random", "urandom", "tty"}) {
    const std::string node = "dev/" + name;
    check_call(mknod(node.c_str(), S_IFCHR | 0666, status_of("/" + node).value().st_rdev), "make",
               node);
  }
  for (const auto& [name, target] :
       {std::pair{"dev/ptmx", "pts/ptmx"}, std::pair{"dev/fd", "/proc/self/fd"},
        std::pair{"dev/stdin", "fd/0"}, std::pair{"dev/stdout", "fd/1"},
        std::pair{"dev/stderr", "fd/2"}}) {
    check_call(symlink(target, name), "make", name);
  }
  make_folders("dev/pts");
  make_folders("dev/shm");
  mount_at("dev/pts", "devpts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666");
  mount_at("dev/shm", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777");
}

// In a pid namespace of its own, so that commands see neither the kernel's threads nor a relay.
void be_guest_of_machine(const MachineOptions& options) {
  write_file(std::string(commands_cgroup) + "/cgroup.procs", "0");
  check_call(unshare(CLONE_NEWNS | CLONE_NEWCGROUP), "make namespaces");
  check_call(chdir("/system"), "enter the system");
  make_devices();
  mount_at("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
  mount_at("sys", "sysfs", "sysfs", MS_RDONLY | MS_NOSUID);
  mount_at("sys/fs/cgroup", "cgroup2", "cgroup2", MS_NOSUID);
  mount_at("/", "", ".", MS_MOVE);
  check_call(chroot("."), "enter the system");
  serve_remotely({.key_hash = options.key_hash});
}

Descriptor start_guest(const MachineOptions& options) {
  write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids");
  make_folders(commands_cgroup, 0755);
  write_file(std::string(commands_cgroup) + "/memory.max", std::to_string(options.memory));
  write_file(std::string(commands_cgroup) + "/pids.max", std::to_string(options.pids));
  const pid_t keeper = start_child([&] {
    check_call(unshare(CLONE_NEWPID), "make a pid namespace");
    waitpid(start_child([&] { be_guest_of_machine(options); }), nullptr, 0);
  });
  return Descriptor(
      static_cast<int>(check_call(syscall(SYS_pidfd_open, keeper, 0), "watch the guest")));
}

// A machine that was restored has the clock and the random state of its snapshot.
void take_time_and_randomness(const std::string& line) {
  constexpr std::int64_t per_second = 1'000'000'000;
  const std::int64_t time = parse_number<std::int64_t>(line.substr(0, line.find(' '))).value_or(0);
  const timespec present{time / per_second, time % per_second};
  clock_settime(CLOCK_REALTIME, &present);
  const Descriptor pool = open_file("/dev/urandom", O_WRONLY);
  write_all(pool.get(), line);
  const int bits = 256;
  ioctl(pool.get(), RNDADDTOENTCNT, &bits);
  ioctl(pool.get(), RNDRESEEDCRNG);
}

// A port reads as ended for as long as no daemon is connected, and signals when that changes.
class Ports {
 public:
  void serve_until_end_of(const Descriptor& guest) {
    while (true) {
      std::array<pollfd, 2> watched{{{guest.get(), POLLIN}, {control_.get(), POLLIN}}};
      poll(watched.data(), watched.size(), -1);
      if (watched[0].revents != 0) {
        return;
      }
      if ((watched[1].revents & POLLIN) != 0) {
        read_control();
      } else {
        unread_.clear();
        await_connection();
      }
    }
  }

 private:
  static Descriptor open_port(std::string_view name) {
    Descriptor port = open_file(find_device("/sys/class/virtio-ports", "name", name), O_RDWR);
    fcntl(port.get(), F_SETOWN, getpid());
    fcntl(port.get(), F_SETFL, O_ASYNC);
    return port;
  }

  static void await_connection() {
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGIO);
    const timespec longest{.tv_sec = 1};
    sigtimedwait(&news, nullptr, &longest);
  }

  void read_control() {
    std::array<char, 256> block;
    unread_.append(block.data(), read_some(control_.get(), block));
    for (std::size_t end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n')) {
      const std::string line = unread_.substr(0, end + 1);
      unread_.erase(0, line.size());
      take_time_and_randomness(line);
      replace_relay(line);
    }
  }

  // Closing the port drops what the last daemon left in it.
  void replace_relay(const std::string& answer) {
    if (relay_ > 0) {
      kill(relay_, SIGKILL);
      waitpid(relay_, nullptr, 0);
    }
    relay_ = start_child([&] {
      Descriptor port = open_port(machine_ferry_port);
      write_all(control_.get(), answer);
      // The key can arrive before the news that a daemon is connected.
      for (pollfd key{port.get(), POLLIN}; poll(&key, 1, -1) < 0 || key.revents != POLLIN;) {
        await_connection();
      }
      fcntl(port.get(), F_SETFL, 0);
      relay(std::move(port), {});
    });
  }

  Descriptor control_ = open_port(machine_control_port);
  std::string unread_;
  pid_t relay_ = 0;
};

}  // namespace

void run_machine(const MachineOptions& options) {
  try {
    umask(0);
    for (const auto& [folder, type] :
         {std::pair{"/dev", "devtmpfs"}, std::pair{"/proc", "proc"}, std::pair{"/sys", "sysfs"},
          std::pair{"/sys/fs/cgroup", "cgroup2"}}) {
      make_folders(folder);
      mount_at(folder, type, type);
    }
    constexpr std::string_view name = "sandbox";
    check_call(sethostname(name.data(), name.size()), "set the host name");
    load_modules();
    mount_disks();
    const Descriptor guest = start_guest(options);
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGIO);
    sigprocmask(SIG_BLOCK, &news, nullptr);
    Ports().serve_until_end_of(guest);
  } catch (const std::exception& error) {
    log_line(error.what());
  }
  sync();
  reboot(RB_AUTOBOOT);
  _exit(1);
}

}  // namespace provost
