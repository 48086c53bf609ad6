// provostd: the daemon, and the helper programs that need its libraries.

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <span>
#include <string>
#include <vector>

#include "base/codec.h"
#include "base/error.h"
#include "base/files.h"
#include "base/version.h"
#include "daemon/config.h"
#include "daemon/daemon.h"
#include "execution/channels/sql/sql_channel.h"
#include "execution/channels/sql/sqlite_helper.h"
#include "execution/providers/local/image_workspace.h"
#include "execution/providers/local/layer_copy.h"
#include "execution/providers/local/unpacker/programs.h"
#include "execution/providers/remote/system_archive.h"
#include "execution/scanning/helper/scan_program.h"
#include "execution/workspace/collector/programs.h"
#include "insight/drills/program.h"

namespace provost {
namespace {

constexpr int could_not_do_it = 125;

constexpr std::string_view usage = R"(Usage: provostd [--ready-fd N]
       provostd check-config [FILE]
       provostd move-store

Runs the Provost daemon in the foreground. `provost` starts it for you on first use.
State and config.yaml are in $PROVOST_HOME, or else in the XDG folders.

  --ready-fd N   write "ready", or why it cannot start, to this descriptor and close it
  --version      print the version
)";

int run_daemon(Descriptor ready) {
  // Blocks of output come and go by the thousand. The kernel would clear new pages for each.
  mallopt(M_MMAP_THRESHOLD, mebibyte);
  mallopt(M_TRIM_THRESHOLD, 4 * mebibyte);
  forget_postgresql_variables();
  try {
    if (environment_variable("PROVOST_ABLATION")) {
      throw Error(ErrorKind::invalid,
                  "PROVOST_ABLATION is set, but provostd has no switch that takes a protection "
                  "out; unset it, and use `provost eval` for ablations");
    }
    serve(Home::locate(), [&] {
      if (ready) {
        // The starter may have given up waiting, which is no reason to stop.
        [[maybe_unused]] const ssize_t written = write(ready.get(), "ready\n", 6);
        ready.close();
      }
    });
  } catch (const std::exception& error) {
    if (ready) {
      write_all(ready.get(), std::string(error.what()) + "\n");
    }
    throw;
  }
  return 0;
}

Descriptor inherited_descriptor(const std::string& number) {
  const bool is_number = !number.empty() && number.size() < 6 &&
                         number.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number || fcntl(std::stoi(number), F_SETFD, FD_CLOEXEC) < 0) {
    throw Error(ErrorKind::invalid, "--ready-fd " + number + " names no open descriptor");
  }
  return Descriptor(std::stoi(number));
}

int check_config(const std::optional<std::string>& named_file) {
  if (named_file) {
    open_file(*named_file, O_RDONLY);  // only the default file may be missing
  }
  Config::read(named_file ? *named_file : Home::locate().config_file);
  return 0;
}

int empty_folder(const std::string& path) {
  const Descriptor folder = open_folder(path);
  for (const FolderEntry& entry : list_folder(folder.get())) {
    remove_tree(folder.get(), entry.name);
  }
  // So that the daemon can remove the folder itself.
  check_call(fchown(folder.get(), geteuid(), getegid()), "take over", path);
  return 0;
}

// Nothing if the words name none of the programs that the daemon runs in a sandbox.
std::optional<int> run_as_helper(const std::vector<std::string>& words,
                                 std::span<char* const> arguments) {
  if (words[0] == "collect") {
    return collect_main();
  }
  if (words[0] == "empty-folder" && words.size() == 2) {
    return empty_folder(words[1]);
  }
  if (words[0] == "scan" && words.size() == 1) {
    return scan_main();
  }
  if (words[0] == "snapshot") {
    return snapshot_main();
  }
  if (words[0] == "layer" && words.size() == 2) {
    return layer_main(words[1]);
  }
  if (words[0] == "flatten" && words.size() == 2) {
    return flatten_main(words[1]);
  }
  if (words[0] == "image-workspace") {
    return image_workspace_main();
  }
  if (words[0] == "sqlite" && words.size() == 4) {
    return sqlite_main(std::span(words).subspan(1));
  }
  if (words[0] == "merge") {
    return merge_main(arguments.subspan(1));
  }
  return std::nullopt;
}

int dispatch(std::span<char* const> arguments) {
  const std::vector<std::string> words(arguments.begin(), arguments.end());
  if (words.empty()) {
    return run_daemon({});
  }
  if (words[0] == "--ready-fd" && words.size() == 2) {
    return run_daemon(inherited_descriptor(words[1]));
  }
  if (words[0] == "check-config" && words.size() <= 2) {
    return check_config(words.size() == 2 ? std::optional(words[1]) : std::nullopt);
  }
  if (words[0] == "move-store" && words.size() == 1) {
    forget_postgresql_variables();
    write_all(STDOUT_FILENO, to_json_text(move_store_of(Home::locate())) + "\n");
    return 0;
  }
  if (words[0] == "drill") {
    return drills::drill_main(std::span(words).subspan(1));
  }
  if (const std::optional<int> status = run_as_helper(words, arguments)) {
    return *status;
  }
  if (words[0] == "--version") {
    write_all(STDOUT_FILENO, "provostd " + std::string(version()) + "\n");
    return 0;
  }
  const bool wants_help = words[0] == "--help" || words[0] == "-h";
  write_all(wants_help ? STDOUT_FILENO : STDERR_FILENO, usage);
  return wants_help ? 0 : could_not_do_it;
}

}  // namespace
}  // namespace provost

int main(int count, char** arguments) try {
  return provost::dispatch(std::span(arguments, count).subspan(1));
} catch (const std::exception& error) {
  const std::string line = std::string("provostd: ") + error.what() + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
  return provost::could_not_do_it;
}
