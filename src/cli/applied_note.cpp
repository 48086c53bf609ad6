#include "cli/applied_note.h"

#include <unistd.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/home.h"

namespace provost::cli {
namespace {

constexpr std::chrono::days note_lifetime(365);

void remove_old_notes(const std::string& path) {
  const Descriptor folder = open_folder(path);
  for (const FolderEntry& entry : list_folder(folder.get())) {
    const std::optional<struct stat> status = status_of(folder.get(), entry.name);
    if (status && Time(std::chrono::seconds(status->st_mtime)) + note_lifetime < now()) {
      unlinkat(folder.get(), entry.name.c_str(), 0);
    }
  }
}

}  // namespace

AppliedNote::AppliedNote(const std::string& environment_id) {
  const std::string hash = sha256(environment_id + "\n" + real_path(".").value_or(""));
  path_ = Home::locate().state_folder + "/applied/" + hash.substr(hash.find(':') + 1);
}

std::optional<std::string> AppliedNote::operation_id() const {
  return read_file_if_present(path_);
}

void AppliedNote::write(const std::string& operation_id) const {
  const std::string folder = parent_of(path_);
  make_folders(folder);
  replace_file_durably(path_, operation_id);
  remove_old_notes(folder);
}

}  // namespace provost::cli
