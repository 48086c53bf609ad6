#include "execution/channels/sql/sqlite_confinement.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <span>
#include <vector>

#include <sqlite3.h>

#include "base/error.h"
#include "base/files.h"
#include "base/unix_socket.h"
#include "execution/providers/local/containment/syscall_filter.h"

namespace provost {
namespace {

enum class DatabaseFile : std::uint8_t { database, journal, log, log_index, folder };
using DatabasePaths = std::array<std::string, 5>;

enum class KeeperVerb : std::uint8_t { describe, read, write, create, remove };

struct KeeperRequest {
  KeeperVerb verb;
  DatabaseFile file;
};

struct KeeperAnswer {
  int error = 0;
  struct stat status{};
};

template <class Message>
std::span<char> bytes_of_message(Message& message) {
  return {reinterpret_cast<char*>(&message), sizeof message};
}

// Trusts nothing in a request.
class Keeper {
 public:
  Keeper(const std::string& file, bool is_read_only) : is_read_only_(is_read_only) {
    check_call(stat(file.c_str(), &database_), "open", file);
    if (!S_ISREG(database_.st_mode)) {
      throw Error("cannot open " + file + ": it is not a regular file");
    }
    const std::string real = real_path(file).value_or(file);
    paths_ = {real, real + "-journal", real + "-wal", real + "-shm", parent_of(real)};
  }

  const DatabasePaths& paths() const { return paths_; }

  void serve(int socket) const {
    KeeperRequest request{};
    while (read_some(socket, bytes_of_message(request)) == sizeof request) {
      KeeperAnswer answer;
      Descriptor opened;
      answer.error = carry_out(request, answer.status, opened);
      const std::span<char> bytes = bytes_of_message(answer);
      send_with_descriptors(socket, {bytes.data(), bytes.size()},
                            opened ? std::vector{opened.get()} : std::vector<int>());
    }
  }

 private:
  // Gives the error number.
  int carry_out(KeeperRequest request, struct stat& status, Descriptor& opened) const {
    if (request.file > DatabaseFile::folder) {
      return EACCES;
    }
    const char* path = paths_.at(static_cast<std::size_t>(request.file)).c_str();
    const bool is_companion =
        request.file != DatabaseFile::database && request.file != DatabaseFile::folder;
    if (request.verb == KeeperVerb::describe) {
      return lstat(path, &status) == 0 ? 0 : errno;
    }
    if (request.verb == KeeperVerb::remove) {
      if (is_read_only_ || !is_companion) {
        return EACCES;
      }
      return unlink(path) == 0 ? 0 : errno;
    }
    // A reader of a write-ahead log needs it to exist, and notes in its index how far it reads.
    const bool may_write = !is_read_only_ || request.file == DatabaseFile::log_index;
    const bool may_create = is_companion && (may_write || request.file == DatabaseFile::log);
    const int flags = (may_write && request.verb != KeeperVerb::read ? O_RDWR : O_RDONLY) |
                      O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int number = may_create && request.verb == KeeperVerb::create ? create(path, flags) : -1;
    if (number < 0) {
      number = open(path, flags);
    }
    if (number < 0) {
      return errno;
    }
    opened = Descriptor(number);
    if (fstat(number, &status) != 0 ||
        (request.file != DatabaseFile::folder && !S_ISREG(status.st_mode))) {
      opened.close();
      return EACCES;
    }
    return 0;
  }

  // As SQLite would: whoever may use the database must be able to use this too.
  int create(const char* path, int flags) const {
    const int number = open(path, flags | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (number >= 0) {
      fchmod(number, database_.st_mode & 0777);
      [[maybe_unused]] const int ignored = fchown(number, database_.st_uid, database_.st_gid);
    }
    return number;
  }

  bool is_read_only_;
  struct stat database_{};
  DatabasePaths paths_;
};

// SQLite's system calls take no context.
struct KeeperLine {
  int socket = -1;
  const DatabasePaths* paths = nullptr;
} keeper_line;

// As a system call: the descriptor or 0, or else -1 and errno.
int ask_keeper(KeeperVerb verb, const char* path, struct stat* status = nullptr) noexcept try {
  const DatabasePaths& paths = *keeper_line.paths;
  KeeperRequest request{verb,
                        static_cast<DatabaseFile>(std::ranges::find(paths, path) - paths.begin())};
  const std::span<char> bytes = bytes_of_message(request);
  write_all(keeper_line.socket, {bytes.data(), bytes.size()});
  KeeperAnswer answer{.error = EIO};
  std::vector<Descriptor> opened;
  receive_with_descriptors(keeper_line.socket, bytes_of_message(answer), opened);
  if (answer.error != 0) {
    errno = answer.error;
    return -1;
  }
  if (status != nullptr) {
    *status = answer.status;
  }
  return opened.empty() ? 0 : opened.front().release();
} catch (const std::exception&) {
  errno = EIO;
  return -1;
}

int open_through_keeper(const char* path, int flags, int /*mode*/) {
  if ((flags & O_ACCMODE) == O_RDONLY) {
    return ask_keeper(KeeperVerb::read, path);
  }
  return ask_keeper((flags & O_CREAT) != 0 ? KeeperVerb::create : KeeperVerb::write, path);
}

template <class Function>
void replace_system_call(const char* name, Function* function) {
  sqlite3_vfs* system = sqlite3_vfs_find(nullptr);
  if (system->xSetSystemCall(system, name, reinterpret_cast<sqlite3_syscall_ptr>(function)) !=
      SQLITE_OK) {
    throw Error(std::string("this SQLite does not let its `") + name + "` be replaced");
  }
}

void lead_sqlite_to_keeper() {
  replace_system_call("open", open_through_keeper);
  replace_system_call(
      "unlink", +[](const char* path) { return ask_keeper(KeeperVerb::remove, path); });
  replace_system_call(
      "access", +[](const char* path, int) { return ask_keeper(KeeperVerb::describe, path); });
  replace_system_call(
      "stat", +[](const char* path, struct stat* status) {
        return ask_keeper(KeeperVerb::describe, path, status);
      });
  replace_system_call(
      "fstat", +[](int descriptor, struct stat* status) {
        return static_cast<int>(syscall(SYS_fstat, descriptor, status));
      });
  // It looks for symlinks on the way, and the path has none.
  replace_system_call(
      "lstat", +[](const char*, struct stat*) {
        errno = ENOENT;
        return -1;
      });
}

void confine_child(pid_t keeper) {
  check_call(prctl(PR_SET_PDEATHSIG, SIGKILL), "follow the keeper");
  if (getppid() != keeper) {
    throw Error("the keeper has gone");
  }
  // Each of these reads a file, once.
  setenv("TZ", ":/etc/localtime", 0);
  tzset();
  char ignored = 0;
  sqlite3_randomness(1, &ignored);

  lead_sqlite_to_keeper();
  confine_to_descriptors();
}

}  // namespace

void run_confined_to_database(const std::string& file, bool is_read_only,
                              const std::function<void(const std::string&)>& work,
                              const std::function<void(const std::string&)>& refuse) {
  const Keeper keeper(file, is_read_only);
  auto [ours, theirs] = make_socket_pair(SOCK_SEQPACKET);
  const pid_t own_pid = getpid();
  const pid_t child = check_call(fork(), "start the SQLite helper");
  if (child == 0) {
    ours.close();
    keeper_line = {theirs.get(), &keeper.paths()};
    try {
      confine_child(own_pid);
    } catch (const std::exception& error) {
      refuse(error.what());
      _exit(1);
    }
    work(keeper.paths().front());
    _exit(0);
  }
  theirs.close();
  try {
    keeper.serve(ours.get());
  } catch (const SystemError&) {
    // The child has died in the middle of a request. It alone speaks to the daemon from now on.
    kill(child, SIGKILL);
  }
  retry_interrupted([&] { return waitpid(child, nullptr, 0); });
}

}  // namespace provost
