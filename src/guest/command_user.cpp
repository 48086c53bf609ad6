#include "guest/command_user.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "execution/providers/local/containment/accounts.h"
#include "execution/providers/local/containment/plan.h"
#include "execution/providers/local/containment/privileges.h"
#include "execution/providers/local/containment/syscall_filter.h"
#include "execution/workspace/files/place.h"

namespace provost {
namespace {

std::string read_account_file(int root, const std::string& path) {
  const Descriptor file = open_in_image(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  const auto status = file ? status_of(file.get(), "") : std::nullopt;
  const bool is_readable = status && S_ISREG(status->st_mode) &&
                           static_cast<std::size_t>(status->st_size) <= longest_account_file;
  return is_readable ? read_at(file.get(), 0, status->st_size) : "";
}

Account account_of(const std::string& user, int root) {
  return find_account(user, read_account_file(root, "/etc/passwd"),
                      read_account_file(root, "/etc/group"));
}

void switch_to(const Account& account) {
  check_call(setgroups(account.groups.size(), account.groups.data()), "join the user's groups");
  check_call(setresgid(account.gid, account.gid, account.gid), "become the user's group");
  check_call(setresuid(account.uid, account.uid, account.uid), "become the user");
}

// With one id, a namespace of its own lets the command see that id as the user's.
void appear_as(const Account& account) {
  check_call(unshare(CLONE_NEWUSER), "make a user namespace for the command");
  prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);  // or else its maps are not its own
  const std::string own_id = " " + std::to_string(sandbox_uid) + " 1\n";
  write_file("/proc/self/uid_map", std::to_string(account.uid) + own_id);
  write_file("/proc/self/gid_map", std::to_string(account.gid) + own_id);
  narrow_bounding_set();
}

// So that the command can open /dev/stdout and its terminal. Some, like /dev/null, are shared.
void hand_over_streams(const Account& account) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    [[maybe_unused]] const int result = fchown(stream, account.uid, account.gid);
  }
}

Account enter_image(const std::string& user, const ImageSettings& image, Shield shield) {
  const int was_dumpable = prctl(PR_GET_DUMPABLE, 0, 0, 0, 0);
  check_call(chdir(image.root.c_str()), "enter the image");
  Account account = account_of(user.empty() ? image.user : user, AT_FDCWD);
  if (image.has_one_id) {
    appear_as(account);
  }
  check_call(chroot("."), "make the image the root");
  if (!image.has_one_id) {
    hand_over_streams(account);
    switch_to(account);
  }
  forbid_leaving_image();
  if (account.uid != 0) {
    drop_all_privileges(shield);
  } else {
    keep_only_root_privileges(shield);
    if (image.has_one_id) {
      fake_ownership_calls();
    }
  }
  prctl(PR_SET_DUMPABLE, was_dumpable == 1 ? 1 : 0, 0, 0, 0);
  return account;
}

void set_variable(std::vector<std::string>& variables, const std::string& name,
                  const std::string& value, bool replace) {
  const std::string start = name + "=";
  const auto found = std::ranges::find_if(
      variables, [&](const std::string& variable) { return variable.starts_with(start); });
  if (found == variables.end()) {
    variables.push_back(start + value);
  } else if (replace) {
    *found = start + value;
  }
}

std::string home_among(const std::vector<std::string>& variables) {
  constexpr std::string_view start = "HOME=";
  const auto found = std::ranges::find_if(
      variables, [&](const std::string& variable) { return variable.starts_with(start); });
  return found == variables.end() ? "/" : found->substr(start.size());
}

void enter_folder(const std::string& path) {
  check_call(chdir(path.c_str()), "enter the working folder", path);
}

}  // namespace

CommandSetting become_command(const Command& command, const GuestSettings& settings) {
  std::vector<std::string> variables = settings.variables;
  std::string start(workspace_mount);
  const Shield shield =
      command.program == Program::screen ? Shield::against_commands : Shield::none;
  if (const std::optional<ImageSettings>& image = settings.image) {
    const Account account = enter_image(command.user, *image, shield);
    set_variable(variables, "HOME", account.home.empty() ? "/" : account.home, false);
    if (!account.name.empty()) {
      set_variable(variables, "USER", account.name, false);
      set_variable(variables, "LOGNAME", account.name, false);
    }
    if (command.program == Program::argv) {
      start = command.cwd.empty() ? image->cwd : image->workspace;
    }
  } else if (command.user.empty()) {
    drop_all_privileges(shield);
  } else {
    throw Error("the `host` template has only one user; to choose another, use an image");
  }
  std::string home = home_among(variables);
  // A folder that is really called `~` comes first.
  const std::string cwd =
      command.cwd.starts_with('~') && !leads_to_folder(start + "/" + command.cwd)
          ? with_home(command.cwd, home)
          : command.cwd;
  if (!cwd.starts_with('/')) {
    enter_folder(start);
  }
  if (!cwd.empty()) {
    enter_folder(cwd);
  }
  for (const auto& [name, value] : command.env) {
    set_variable(variables, name, value, true);
  }
  return {std::move(variables), std::move(home)};
}

std::map<unsigned, std::string> read_account_names(const std::string& path) {
  return names_by_id(read_account_file(open_folder("/").get(), path));
}

void write_as_image_user(const ImageSettings& image) {
  if (!image.has_one_id) {
    switch_to(account_of(image.user, open_folder(image.root).get()));
  }
}

Descriptor open_in_image(int root, const std::string& path, int flags) {
  open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC), .resolve = RESOLVE_IN_ROOT};
  long number = -1;
  // A rename or a mount anywhere on the host can make the kernel unsure about a "..".
  for (int tries = 0; tries < 64; ++tries) {
    number = syscall(SYS_openat2, root, path.c_str(), &how, sizeof how);
    if (number >= 0 || errno != EAGAIN) {
      break;
    }
  }
  return Descriptor(static_cast<int>(number));
}

}  // namespace provost
