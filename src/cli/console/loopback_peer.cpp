#include "cli/console/loopback_peer.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/home.h"
#include "base/text.h"
#include "base/units.h"

namespace provost::cli {
namespace {

// As /proc/net/tcp spells it.
std::string spell_end(int socket, int (*read_end)(int, sockaddr*, socklen_t*)) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  check_call(read_end(socket, reinterpret_cast<sockaddr*>(&address), &size), "find the browser");
  return fmt::format("{:08X}:{:04X}", address.sin_addr.s_addr, ntohs(address.sin_port));
}

}  // namespace

bool is_own_user_at_other_end(int socket) {
  constexpr std::size_t user_column = 6;
  // Only an established connection still has its user.
  const std::string wanted =
      spell_end(socket, getpeername) + " " + spell_end(socket, getsockname) + " 01 ";
  const std::string table = read_to_end(open_file("/proc/net/tcp", O_RDONLY).get(), 256 * mebibyte,
                                        "the table of connections");
  const std::size_t start = table.find(wanted);
  if (start == std::string::npos) {
    return false;
  }
  const std::string line = table.substr(start, table.find('\n', start) - start);
  auto columns = split(line, ' ');
  std::erase(columns, "");
  const std::string user(columns.size() > user_column ? columns[user_column] : "unknown");
  return user == "0" || user == std::to_string(geteuid()) ||
         (geteuid() == 0 && user == environment_variable("SUDO_UID"));
}

}  // namespace provost::cli
