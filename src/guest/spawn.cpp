#include "guest/spawn.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <climits>

#include "base/codec.h"
#include "base/files.h"
#include "base/program_output.h"
#include "base/text.h"
#include "contract/environment_spec.h"
#include "execution/providers/local/containment/privileges.h"
#include "execution/providers/local/containment/syscall_filter.h"
#include "execution/workspace/files/file_program.h"
#include "execution/workspace/mirror/mirror.h"
#include "execution/workspace/patch/apply_in_place.h"
#include "execution/workspace/patch/put_files.h"
#include "guest/command_user.h"
#include "guest/probes.h"
#include "guest/sampling.h"
#include "guest/screen_drivers.h"

namespace provost {
namespace {

constexpr int failure_descriptor = 3;
constexpr int cannot_set_up = 125;
constexpr int cannot_execute = 126;
constexpr int not_found = 127;

[[noreturn]] void give_up(int status, const std::string& message, int descriptor = STDERR_FILENO) {
  const std::string line = (descriptor == STDERR_FILENO ? "provost: " : "") +
                           abbreviate(printable(message), kibibyte) + "\n";
  [[maybe_unused]] const ssize_t written = write(descriptor, line.data(), line.size());
  _exit(status);
}

// The guest's own descriptors have the lowest numbers, so none of these is overwritten early.
void leave_guest(const std::array<int, 4>& descriptors, const std::function<void()>& prepare) {
  for (int number = 0; const int descriptor : descriptors) {
    check_call(dup3(descriptor, number, number == failure_descriptor ? O_CLOEXEC : 0),
               "connect the command");
    ++number;
  }
  check_call(setsid(), "start a session");
  prepare();
  check_call(close_range(static_cast<unsigned>(descriptors.size()), INT_MAX, 0),
             "close the guest's descriptors");
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

void apply_limits(const GuestSettings& settings) {
  if (settings.process_limit > 0) {
    const rlim_t with_guest = settings.process_limit + 1;
    rlimit limit{};
    getrlimit(RLIMIT_NPROC, &limit);
    limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_max, with_guest);
    check_call(setrlimit(RLIMIT_NPROC, &limit), "limit processes");
  }
  if (settings.file_size_limit > 0) {
    const rlimit limit{settings.file_size_limit, settings.file_size_limit};
    check_call(setrlimit(RLIMIT_FSIZE, &limit), "limit file sizes");
    // A write beyond the limit then fails, as on a full disk, and the program can clean up.
    std::signal(SIGXFSZ, SIG_IGN);
  }
  // When memory runs out, the kernel must pick a command and not the guest. The file is the
  // process's own only while it is dumpable, which it would become at exec in any case.
  prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
  write_all(open_file("/proc/self/oom_score_adj", O_WRONLY).get(), "1000");
}

[[noreturn]] void execute(std::vector<std::string> argv, std::vector<std::string> variables) {
  std::vector<char*> variable_pointers = as_pointers(variables);
  environ = variable_pointers.data();
  const std::string& program = argv.at(0);
  execvp(program.c_str(), as_pointers(argv).data());
  if (errno != ENOENT) {
    give_up(cannot_execute, SystemError(errno, "run", program).what());
  }
  if (program.find('/') != std::string::npos && status_of(program)) {
    give_up(not_found, program + ": its interpreter was not found; check its #! line, which " +
                           "must not end in CRLF");
  }
  give_up(not_found, program + ": command not found");
}

Descriptor input_as_file() {
  Descriptor file(check_call(memfd_create("input", MFD_CLOEXEC), "hold the input"));
  read_blocks(STDIN_FILENO, [&](std::string_view block) { write_all(file.get(), block); });
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

CommandSetting take_rights_of_command(const Command& command, const GuestSettings& settings) {
  apply_limits(settings);
  if (settings.writes_to_host) {
    forbid_set_id_modes();
  }
  return become_command(command, settings);
}

void try_probe(std::span<const std::string> arguments, std::vector<std::string> variables) {
  try {
    if (arguments.size() > 1 && arguments[0] == boundary_probe) {
      check_confinement(arguments[1] == "image", arguments.subspan(2));
    } else if (const Probe probe = parse_probe(arguments.empty() ? "" : arguments[0]);
               probe.kind == ProbeKind::command) {
      execute({"/bin/sh", "-c", probe.subject}, std::move(variables));
    } else {
      run_probe(probe);
    }
  } catch (const Error& error) {
    write_all(STDERR_FILENO, printable(error.what()) + "\n");
    _exit(1);
  }
}

[[noreturn]] void run_screen(const Command& command, const GuestSettings& settings) {
  const std::string folder = settings.storage_folder + "/screen";
  make_folders(folder);
  // In an image the driver may be another user. The folders above keep commands out.
  check_call(chmod(folder.c_str(), 0777), "open up", folder);
  ScreenHost host{open_folder(folder), make_screen_driver};
  std::vector<std::string> variables = take_rights_of_command(command, settings).variables;
  std::vector<char*> variable_pointers = as_pointers(variables);
  environ = variable_pointers.data();
  host.execute = [&](std::vector<std::string> argv) {
    drop_shield();
    std::signal(SIGPIPE, SIG_DFL);
    execute(std::move(argv), variables);
  };
  _exit(run_screen_program(from_json_text<ScreenMode>('"' + command.argv.at(0) + '"', "the mode"),
                           host));
}

void run_program(const Command& command, const GuestSettings& settings) {
  // A mirror must work also where a command has closed it.
  if (command.program != Program::mirror) {
    check_call(chdir(std::string(workspace_mount).c_str()), "enter the workspace");
  }
  if (settings.image &&
      (command.program == Program::apply_patch || command.program == Program::put_files)) {
    write_as_image_user(*settings.image);
  }
  switch (command.program) {
    case Program::argv:
      execute(command.argv, take_rights_of_command(command, settings).variables);
    case Program::collect:
      pass_guest_privileges_to_program();
      execute({settings.collector, "collect"}, {"PATH=/usr/local/bin:/usr/bin:/bin"});
    case Program::apply_patch:
      apply_in_place(input_as_file().get(), open_folder(".").get());
      break;
    case Program::put_files:
      put_files(from_json_text<std::vector<CheckFile>>(
                    read_to_end(STDIN_FILENO, gibibyte, "the check files"), "the check files"),
                open_folder(".").get());
      break;
    case Program::files:
      _exit(run_file_action(command.argv.at(0), take_rights_of_command(command, settings).home,
                            read_account_names));
    case Program::screen:
      run_screen(command, settings);
    case Program::mirror:
      run_mirror(command.argv.at(0));
      break;
    case Program::probe:
      if (command.argv == std::vector{std::string(sample_probe)}) {
        write_all(STDOUT_FILENO, to_json_text(sample_resources(settings)));
        break;
      }
      try_probe(command.argv, take_rights_of_command(command, settings).variables);
  }
}

}  // namespace

pid_t spawn(const Command& command, const GuestSettings& settings,
            const std::array<int, 3>& standard_descriptors, int start_failures,
            const std::function<void()>& prepare) {
  const pid_t pid = check_call(fork(), "start a process");
  if (pid > 0) {
    return pid;
  }
  try {
    const auto [input, output, errors] = standard_descriptors;
    leave_guest({input, output, errors, start_failures}, prepare);
    run_program(command, settings);
    _exit(0);
  } catch (const std::exception& error) {
    give_up(cannot_set_up, error.what(),
            command.program == Program::argv ? failure_descriptor : STDERR_FILENO);
  }
}

}  // namespace provost
