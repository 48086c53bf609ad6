#include "execution/channels/sql/sqlite_call.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/codec.h"
#include "base/frame.h"
#include "base/program_output.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "execution/channels/sql/database_url.h"
#include "execution/channels/sql/memory_file.h"
#include "execution/channels/sql/sqlite_helper.h"
#include "execution/channels/waiting.h"

namespace provost {
namespace {

// To roll back. A killed writer leaves a journal, which keeps readers out until the next write.
constexpr Duration sqlite_grace(1000);

pid_t spawn_sqlite_helper(int call, int socket, Duration life, const std::string& file,
                          bool is_read_only) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, call, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const auto seconds = std::chrono::ceil<std::chrono::seconds>(life).count();
  std::vector<std::string> words{"provostd", "sqlite", std::to_string(seconds),
                                 is_read_only ? "read" : "write", file};
  const std::array<char*, 1> no_variables{};
  pid_t pid = 0;
  const int failure = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes,
                                  as_pointers(words).data(), no_variables.data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) {
    throw SystemError(failure, "start the SQLite helper");
  }
  return pid;
}

class SqliteChild {
 public:
  SqliteChild(const SqlCall& call, const Errand& errand) : errand_(errand) {
    auto [ours, theirs] = make_socket_pair(SOCK_STREAM);
    pid_ =
        spawn_sqlite_helper(MemoryFile(to_json_text(call)).descriptor(), theirs.get(),
                            time_left(errand) + 2 * sqlite_grace,
                            parse_database_url(call.database).file, call.read_only.value_or(true));
    socket_ = std::move(ours);
  }
  SqliteChild(const SqliteChild&) = delete;
  SqliteChild& operator=(const SqliteChild&) = delete;

  ~SqliteChild() {
    shutdown(socket_.get(), SHUT_WR);
    const auto until = std::chrono::steady_clock::now() + sqlite_grace;
    std::array<char, 16 * kibibyte> ignored{};
    while (std::chrono::steady_clock::now() < until &&
           (!wait_a_spell(socket_.get(), POLLIN) ||
            read(socket_.get(), ignored.data(), ignored.size()) > 0)) {
    }
    kill(pid_, SIGKILL);
    retry_interrupted([&] { return waitpid(pid_, nullptr, 0); });
  }

  // Valid until the next call.
  Frame next_report() {
    return await([&] { give_up_if_due(errand_); });
  }

  std::string reason_in(const Frame& report) const {
    return printable(abbreviate(errand_.masked(report.payload), 700));
  }

  // A commit is short, and its outcome is worth a moment beyond the deadline.
  Frame commit() {
    check_call(send(socket_.get(), "c", 1, MSG_NOSIGNAL), "reach the SQLite helper");
    try {
      return next_report();
    } catch (const GivenUp& error) {
      shutdown(socket_.get(), SHUT_WR);
      const auto until = std::chrono::steady_clock::now() + sqlite_grace;
      return await([&] {
        if (std::chrono::steady_clock::now() > until) {
          throw GivenUp(error.what());
        }
      });
    }
  }

 private:
  Frame await(const auto& check_time) {
    while (true) {
      if (const std::optional<Frame> frame = decoder_.next()) {
        return *frame;
      }
      check_time();
      if (wait_a_spell(socket_.get(), POLLIN) && !decoder_.feed_from(socket_.get())) {
        throw Error("the SQLite helper ended without an answer");
      }
    }
  }

  const Errand& errand_;
  pid_t pid_ = 0;
  Descriptor socket_;
  FrameDecoder decoder_;
};

ChannelReply commit_in_sqlite(SqliteChild& child, ChannelReply reply) {
  std::string problem;
  try {
    const Frame outcome = child.commit();
    if (outcome.type_as<SqliteReport>() == SqliteReport::committed) {
      return reply;
    }
    problem = child.reason_in(outcome);
    if (outcome.type_as<SqliteReport>() == SqliteReport::refused) {
      return {Delivery::refused, problem};
    }
  } catch (const std::exception& error) {
    problem = error.what();
  }
  return {Delivery::unknown, "COMMIT was sent and not confirmed: " + problem};
}

}  // namespace

ChannelReply call_sqlite(const SqlCall& call, Errand& errand) {
  SqliteChild child(call, errand);
  try {
    const Frame first = child.next_report();
    if (first.type_as<SqliteReport>() != SqliteReport::rows) {
      const bool has_run = first.type_as<SqliteReport>() == SqliteReport::refused;
      return {has_run ? Delivery::refused : Delivery::not_sent, child.reason_in(first)};
    }
    ChannelReply reply{.delivery = Delivery::succeeded,
                       .output = std::string(first.payload),
                       .is_cut = first.channel != 0};
    if (call.read_only.value_or(true)) {
      return reply;
    }
    give_up_if_due(errand);
    return commit_in_sqlite(child, std::move(reply));
  } catch (const GivenUp& error) {
    return {Delivery::not_sent,
            std::string(error.what()) + "; the statement was stopped, and nothing was committed"};
  }
}

}  // namespace provost
