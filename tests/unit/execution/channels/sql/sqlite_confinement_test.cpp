#include "execution/channels/sql/sqlite_confinement.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <gmock/gmock.h>
#include <sqlite3.h>

#include "base/files.h"
#include "base/unix_socket.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

// What the confined process can do, with SQLite's system calls and with its own.
std::string abilities_beside(const std::string& database, const std::string& other) {
  sqlite3_vfs* system = sqlite3_vfs_find(nullptr);
  const auto open_as_sqlite =
      reinterpret_cast<int (*)(const char*, int, int)>(system->xGetSystemCall(system, "open"));
  const auto can_read = [&](const std::string& path) {
    return open_as_sqlite(path.c_str(), O_RDONLY, 0) >= 0;
  };
  const auto can_write = [&](const std::string& path) {
    return write(open_as_sqlite(path.c_str(), O_RDWR | O_CREAT, 0), "x", 1) == 1;
  };
  const auto can_remove = [&](const std::string& path) {
    return system->xDelete(system, path.c_str(), 0) == SQLITE_OK;
  };
  const std::array<char*, 1> nothing{};
  struct stat status{};
  std::string abilities;
  for (const auto& [name, is_possible] : std::initializer_list<std::pair<const char*, bool>>{
           {"read ", can_read(database)},
           {"write ", can_write(database)},
           {"journal ", can_write(database + "-journal") && can_remove(database + "-journal")},
           {"remove ", can_remove(database)},
           {"other ", can_read(other) || can_write(other) || can_remove(other)},
           {"open ", open(other.c_str(), O_RDONLY) >= 0},
           {"stat ", stat(other.c_str(), &status) == 0},
           {"socket ", socket(AF_UNIX, SOCK_STREAM, 0) >= 0},
           {"signal ", kill(getpid(), 0) == 0},
           {"exec ",
            execve(other.c_str(), nothing.data(), nothing.data()) < 0 && errno != EPERM}}) {
    abilities += is_possible ? name : "";
  }
  return abilities;
}

TEST(SqliteConfinement, LeavesOnlyTheDatabasesOwnFiles) {
  const ScratchFolder folder;
  const std::string other = folder / "other.db";
  write_file(folder / "shop.db", "");
  write_file(other, "kept");
  for (const bool is_read_only : {true, false}) {
    auto sockets = make_socket_pair(SOCK_STREAM);
    const auto say = [&](const std::string& text) { write_all(sockets.second.get(), text); };
    run_confined_to_database(
        folder / "shop.db", is_read_only,
        [&](const std::string& database) { say(abilities_beside(database, other)); }, say);
    sockets.second.close();
    EXPECT_EQ(read_to_end(sockets.first.get(), 1000, "the answer"),
              is_read_only ? "read " : "read write journal ");
  }
  EXPECT_EQ(read_file(other), "kept");
}

}  // namespace
}  // namespace provost
