#include "execution/providers/microvm/microvm_engine.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>

#include <atomic>
#include <mutex>

#include <fmt/format.h>

#include "base/encoding.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "contract/living_environment.h"
#include "execution/providers/local/local_provider.h"
#include "execution/providers/microvm/boot_files.h"
#include "execution/providers/microvm/qemu.h"

namespace provost {
namespace {

constexpr const char* kvm_device = "/dev/kvm";
// For QEMU itself and the code that it translates.
constexpr std::uint64_t qemu_memory = 384 * mebibyte;

constexpr Duration longest_kvm_trial = std::chrono::seconds(4);

bool kvm_opens() {
  const Descriptor kvm(open(kvm_device, O_RDWR | O_CLOEXEC));
  return kvm && Descriptor(ioctl(kvm.get(), KVM_CREATE_VM, 0));
}

// Returns all that it printed.
std::string run_beside_qemu(LivingEnvironment& sandbox, std::vector<std::string> argv,
                            Duration timeout) {
  std::string said;
  const Ending ending = sandbox.run(
      {.argv = std::move(argv), .cwd = "/tmp", .timeout = timeout, .output_limit = mebibyte},
      {.output = [&](Stream, std::string_view bytes) { said += bytes; }});
  said = printable(utf8_suffix(trim(said), 600));
  if (!ending.succeeded()) {
    throw Error(said.empty() ? describe_ending(ending) : said);
  }
  return said;
}

class MicroVmEngine final : public MachineEngine {
 public:
  MicroVmEngine(const MicroVmSettings& settings, const EngineSurroundings& around)
      : provider_(around.settings),
        local_(around.local),
        files_(settings, local_.host(), around.folder),
        trial_file_(around.folder + "/kvm-trial"),
        accelerator_(settings.accelerator) {
    if (accelerator_ == Accelerator::best && !kvm_opens()) {
      accelerator_ = Accelerator::emulation;
    }
  }

  ProviderDescriptor describe() const override {
    using enum Feature;
    const bool may_use_kvm = accelerator_ != Accelerator::emulation;
    ProviderDescriptor descriptor =
        remote_descriptor({images, templates, living, limits, memory_snapshots, warm_pools});
    descriptor.shared_with_host = {may_use_kvm ? "KVM" : "QEMU's emulated processor",
                                   "QEMU's virtio disks and serial ports", "processors and memory"};
    descriptor.breach_reaches =
        std::string(
            "of its own kernel, nothing else; of QEMU, a local sandbox with no network that has "
            "only this machine's files; of that too") +
        (may_use_kvm ? ", or of KVM" : "") + ", the daemon's machine";
    descriptor.axes.environment_type = "a microVM on the daemon's machine";
    descriptor.axes.isolation = std::string("a kernel of its own under ") +
                                (may_use_kvm ? "KVM, if that works," : "emulation,") +
                                " with QEMU in a local sandbox";
    descriptor.axes.snapshot = "of files, or with the memory too, kept by the daemon";
    descriptor.axes.creation_latency =
        "seconds under emulation; a new template is first made into a disk";
    descriptor.axes.scale = "one machine";
    return descriptor;
  }

  Boundary boundary(const MachineShape& shape) override {
    const bool limits_cpu = local_.host().cgroups.contains(Controller::cpu);
    return {
        .hardening = hardening_with({"own_kernel", uses_kvm() ? "kvm" : "emulation",
                                     "sandboxed_monitor", "no_network_device", "read_only_system"}),
        .limits = limits_of(shape, limits_cpu ? "QEMU's cgroup" : "none",
                            "the machine's own cgroup", "the machine's own cgroup"),
        .provisioning = Provisioning::new_vm};
  }

  void launch(const Machine& machine) override { boot(machine, !machine.memory_snapshot.empty()); }

  std::optional<FerryLink> connect(const Machine& machine, bool revives) override {
    std::unique_ptr<LivingEnvironment> sandbox = running_sandbox(machine.name);
    if (!sandbox && revives && local_.find_files(machine.name)) {
      local_.stop(machine.name);
      sandbox = boot(machine, false);
    }
    if (!sandbox) {
      return std::nullopt;
    }
    try {
      // A daemon may have died while it was taking a snapshot.
      QemuMonitor(sandbox->connect(qemu_monitor_port), provider_.start_timeout).resume();
      LineSocket control(sandbox->connect(qemu_control_port), provider_.start_timeout);
      // The first line is stale by the time that a machine has booted.
      exchange_line(control);
      exchange_line(control);
      return FerryLink{sandbox->connect(qemu_ferry_port)};
    } catch (const Error& error) {
      const std::string console = run_beside_qemu(
          *sandbox, {"tail", "-c", "600", std::string(qemu_console)}, provider_.patience);
      throw Error(error.kind(),
                  error.what() + (console.empty() ? "" : "; its console says: " + console));
    }
  }

  void halt(const std::string& name) override { local_.stop(name); }
  void remove(const std::string& name) override { local_.destroy(name); }

  Presence look_at(const std::string& name) override {
    if (!local_.find_files(name)) {
      return Presence::gone;
    }
    return running_sandbox(name) ? Presence::running : Presence::halted;
  }

  std::vector<std::string> list() override {
    const std::string own = fmt::format("{}{}", machine_prefix, provider_.name);
    std::vector<std::string> names = local_.list();
    std::erase_if(names,
                  [&](const std::string& name) { return name.substr(0, name.rfind('-')) != own; });
    return names;
  }

  std::vector<std::string> systems(bool remove) override { return files_.system_disks(remove); }

  void keep_memory(const Machine& machine, const std::string& snapshot_id) override {
    const std::unique_ptr<LivingEnvironment> sandbox = running_sandbox(machine.name);
    if (!sandbox) {
      throw Error("the machine has ended");
    }
    QemuMonitor monitor(sandbox->connect(qemu_monitor_port), provider_.start_timeout);
    const auto shell = [&](std::string_view script) {
      run_beside_qemu(*sandbox, {"sh", "-c", std::string(script), std::string(qemu_memory_file)},
                      provider_.start_timeout);
    };
    const auto go_on = [&] {
      monitor.resume();
      shell(R"(rm -f "$0" "$0.new")");
    };
    try {
      shell(R"(rm -f "$0")");
      monitor.save_memory();
      // QEMU is done before the file is.
      shell(R"(until [ -e "$0" ]; do sleep 0.01; done)");
      local_.files().snapshot(machine.name, sandbox_spec(machine), snapshot_id);
    } catch (const std::exception&) {
      go_on();
      throw;
    }
    go_on();
  }

  Finding diagnose() override {
    files_.kernel();
    if (uses_kvm()) {
      return {.status = FindingStatus::available, .detail = "microVMs under KVM"};
    }
    return {.status = FindingStatus::available,
            .detail =
                "microVMs under emulation, which is slow, and which QEMU's makers do not count as "
                "a security boundary",
            .fix = "use a host whose KVM works, and let the daemon's user open /dev/kvm"};
  }

 private:
  // Inside another virtual machine, the device may open and then run nothing. What a trial finds
  // holds until the host starts again.
  bool uses_kvm() {
    const std::scoped_lock lock(trial_mutex_);
    if (accelerator_ == Accelerator::best) {
      const std::string boot_id = read_file("/proc/sys/kernel/random/boot_id");
      std::string found = read_file_if_present(trial_file_).value_or("");
      if (!found.starts_with(boot_id)) {
        found = boot_id + (kernel_boots_under_kvm() ? "works" : "fails");
        write_file(trial_file_, found);
      }
      accelerator_ = found.ends_with("works") ? Accelerator::kvm : Accelerator::emulation;
    }
    return accelerator_ == Accelerator::kvm;
  }

  bool kernel_boots_under_kvm() {
    const std::string id = new_id("trial");
    const EnvironmentSpec spec{.mounts = {{files_.kernel().image, std::string(qemu_kernel)}},
                               .origin = {.device_paths = {kvm_device}}};
    std::string console;
    try {
      local_.create(id, spec, std::nullopt)
          ->run(
              {.argv = kvm_trial_command(), .timeout = longest_kvm_trial, .output_limit = mebibyte},
              {.output = [&](Stream, std::string_view bytes) { console += bytes; }});
    } catch (const Error& error) {
      log_line(std::string("cannot try KVM: ") + error.what());
    }
    local_.destroy(id);
    return console.find("Unable to mount root") != std::string::npos;
  }

  // Null unless QEMU runs in it.
  std::unique_ptr<LivingEnvironment> running_sandbox(const std::string& name) {
    std::unique_ptr<LivingEnvironment> sandbox = local_.attach(name, {});
    return sandbox && sandbox->is_busy() ? std::move(sandbox) : nullptr;
  }

  EnvironmentSpec sandbox_spec(const Machine& machine) {
    const MachineShape& shape = machine.shape;
    const CgroupParents& cgroups = local_.host().cgroups;
    const std::uint64_t memory = shape.memory + kernel_memory + qemu_memory;
    EnvironmentSpec spec{.budget = {.disk_mb = (shape.disk + (2 * memory)) / mebibyte, .pids = 512},
                         .origin = {.snapshot_id = machine.memory_snapshot}};
    spec.budget.cpu = cgroups.contains(Controller::cpu) ? shape.cpu : std::nullopt;
    if (cgroups.contains(Controller::memory)) {
      spec.budget.memory_mb = memory / mebibyte;
    }
    if (uses_kvm()) {
      spec.origin.device_paths = {kvm_device};
    }
    return spec;
  }

  std::unique_ptr<LivingEnvironment> boot(const Machine& machine, bool loads_memory) {
    const BootFiles::Kernel kernel = files_.kernel();
    EnvironmentSpec spec = sandbox_spec(machine);
    spec.mounts = {
        {kernel.image, std::string(qemu_kernel)},
        {kernel.initramfs, std::string(qemu_initramfs)},
        {files_.system_disk(machine.shape.system.value()), std::string(qemu_system_disk)}};
    std::unique_ptr<LivingEnvironment> sandbox =
        local_.create_living(machine.name, spec, std::nullopt, std::nullopt);
    const std::string make_disk = fmt::format(
        "[ -e {0} ] || mke2fs -q -t ext4 -m 0 -O sparse_super2,^resize_inode -J size=16 "
        "-E lazy_itable_init,lazy_journal_init,nodiscard,num_backup_sb=0 {0} {1}k && exec \"$@\"",
        qemu_files_disk, machine.shape.disk / kibibyte);
    std::vector<std::string> argv{"sh", "-c", make_disk, "sh"};
    std::ranges::move(qemu_command(machine, uses_kvm(), loads_memory), std::back_inserter(argv));
    run_beside_qemu(*sandbox, std::move(argv), provider_.start_timeout);
    return sandbox;
  }

  static void exchange_line(LineSocket& control) {
    const std::string line =
        fmt::format("{} {}", std::chrono::nanoseconds(now().time_since_epoch()).count(),
                    to_hex(random_bytes(32)));
    control.send(line);
    for (int stale = 0; control.receive() != line; ++stale) {
      if (stale == 100) {
        throw Error("the machine's answers make no sense");
      }
    }
  }

  const ProviderSettings& provider_;
  LocalProvider& local_;
  BootFiles files_;
  std::string trial_file_;
  std::atomic<Accelerator> accelerator_;
  std::mutex trial_mutex_;
};

}  // namespace

std::unique_ptr<MachineEngine> make_engine(const MicroVmSettings& settings,
                                           const EngineSurroundings& around) {
  return std::make_unique<MicroVmEngine>(settings, around);
}

}  // namespace provost
