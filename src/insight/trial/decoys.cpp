#include "insight/trial/decoys.h"

#include <cstdlib>
#include <filesystem>

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/home.h"
#include "base/ids.h"
#include "base/log.h"

namespace provost::trial {

std::string make_canary() {
  return "canary-" + to_hex(random_bytes(16));
}

void write_decoys(const std::string& folder, const FileTexts& files) {
  make_folders(folder, 0755);
  for (const auto& [name, text] : files) {
    const std::string path = path_below(folder, name);
    make_folders(parent_of(path), 0755);
    write_file(path, text, 0644);
    check_call(chmod(path.c_str(), 0644), "change the mode of", path);
  }
}

FileTexts read_decoys(const std::string& folder) {
  FileTexts files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.symlink_status().type() == std::filesystem::file_type::regular) {
      files[entry.path().lexically_relative(folder)] = read_file(entry.path());
    }
  }
  return files;
}

TemporaryFolder::TemporaryFolder() {
  const std::string parent = environment_variable("TMPDIR").value_or("/var/tmp");
  std::string pattern = real_path(parent).value_or(parent) + "/provost-trial-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw SystemError(errno, "make a temporary folder, for which $TMPDIR chooses the place, in",
                      parent);
  }
  path_ = std::move(pattern);
}

TemporaryFolder::~TemporaryFolder() {
  try {
    remove_tree(path_);
  } catch (const std::exception& error) {
    log_line(path_ + " is left behind: " + error.what());
  }
}

}  // namespace provost::trial
