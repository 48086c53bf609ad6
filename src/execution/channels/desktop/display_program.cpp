#include "execution/channels/desktop/display_program.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/program_output.h"
#include "base/text.h"

namespace provost::desktop {
namespace {

[[noreturn]] void become(std::vector<std::string>& command, int output, int passed) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int number = 1; number < NSIG; ++number) {
    ::signal(number, SIG_DFL);
  }
  // Out of the way first, since any of them may have a number that another is to get.
  const int nothing = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  std::array sources{nothing, output, output, passed < 0 ? nothing : passed};
  for (int& source : sources) {
    source = ::fcntl(source, F_DUPFD_CLOEXEC, 10);
  }
  for (int target = 0; target < std::ssize(sources); ++target) {
    ::dup2(sources[target], target);
  }
  ::close_range(passed < 0 ? 3 : 4, ~0U, 0);
  ::setenv("DISPLAY", ":0", 1);
  ::execv(command.front().c_str(), as_pointers(command).data());
  const std::string complaint = SystemError(errno, "run", command.front()).what();
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, complaint.data(), complaint.size());
  ::_exit(127);
}

}  // namespace

std::optional<std::string> find_on_path(const std::string& name) {
  // A template's PATH need not have the system's folders.
  const char* path = std::getenv("PATH");
  const std::string folders = std::string(path != nullptr ? path : "") + ":/usr/bin";
  for (std::string& folder : split(folders, ':')) {
    if (::access(folder.append("/").append(name).c_str(), X_OK) == 0) {
      return folder;
    }
  }
  return std::nullopt;
}

DisplayProgram::DisplayProgram(std::vector<std::string> command, int passed) {
  // Its complaints are dropped rather than have it wait for a reader.
  Pipe output = make_pipe();
  set_nonblocking(output.read_end.get());
  set_nonblocking(output.write_end.get());
  pid_ = check_call(::fork(), "start", command.front());
  if (pid_ == 0) {
    become(command, output.write_end.get(), passed);
  }
  output_ = std::move(output.read_end);
  process_ = Descriptor(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)));
  if (!process_) {
    const int failure = errno;
    ::kill(pid_, SIGKILL);
    throw SystemError(failure, "watch", command.front());
  }
}

DisplayProgram::~DisplayProgram() {
  ::syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  siginfo_t ending{};
  retry_interrupted([&] { return ::waitid(P_PIDFD, process_.get(), &ending, WEXITED); });
}

bool DisplayProgram::has_ended() const {
  return wait_readable(process_.get(), Duration(0));
}

std::vector<int> DisplayProgram::watched() const {
  return output_ ? std::vector{process_.get(), output_.get()} : std::vector{process_.get()};
}

std::string DisplayProgram::last_words() {
  std::string block(65536, '\0');
  const ssize_t size = output_ ? ::read(output_.get(), block.data(), block.size()) : -1;
  if (size == 0) {
    output_.close();
  }
  block.resize(std::max<ssize_t>(size, 0));
  std::ranges::replace(block, '\n', ' ');
  printed_ = std::string(utf8_suffix(printed_ + block, 400));
  return printable(trim(printed_));
}

}  // namespace provost::desktop
