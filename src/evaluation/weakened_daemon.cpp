#include "evaluation/weakened_daemon.h"

#include <unistd.h>

#include <filesystem>

#include "base/codec.h"
#include "base/files.h"
#include "daemon/daemon.h"
#include "evaluation/weakening.h"
#include "insight/evaluation/rig.h"

namespace provost::evaluation {
namespace {

void refuse_home_unless(bool holds, const std::string& reason) {
  if (!holds) {
    throw Error(ErrorKind::forbidden,
                "a weakened daemon serves only a throwaway home of `provost eval`, and " + reason);
  }
}

// A home with no keys and no records has nothing to lose, and the runner's config has no listener.
void require_throwaway(const Home& home) {
  const std::filesystem::path folder = parent_of(home.state_folder);
  const std::optional<struct stat> status = status_of(folder);
  refuse_home_unless(folder.filename().string().starts_with("provost-trial-") && status &&
                         status->st_uid == geteuid() && (status->st_mode & 077) == 0 &&
                         real_path(home.state_folder) == home.state_folder &&
                         parent_of(home.config_file) == home.state_folder,
                     home.state_folder + " is none");
  for (const FolderEntry& entry : list_folder(open_folder(home.state_folder).get())) {
    const std::string path = path_below(home.state_folder, entry.name);
    refuse_home_unless(path == home.config_file || path == home.log_file(),
                       "this one has been used: it holds " + entry.name);
  }
  refuse_home_unless(read_file_if_present(home.config_file) == mock_names,
                     "this one's config.yaml is not the runner's");
  refuse_home_unless(
      real_path("/proc/" + std::to_string(getppid()) + "/exe") == real_path("/proc/self/exe"),
      "the runner has not started it");
}

}  // namespace

void serve_weakened(Descriptor ready) {
  try {
    const Home home = Home::locate();
    require_throwaway(home);
    weaken_this_process(
        from_json_text<AblationOrder>(environment_variable(ablation_variable).value_or(""),
                                      ablation_variable, Keys::strict),
        parent_of(home.state_folder) + "/folders");
    serve(home, [&] {
      write_all(ready.get(), "ready\n");
      ready.close();
    });
  } catch (const std::exception& error) {
    if (ready) {
      write_all(ready.get(), std::string(error.what()) + "\n");
    }
    throw;
  }
}

}  // namespace provost::evaluation
