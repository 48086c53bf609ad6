#include "execution/workspace/patch/put_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

Descriptor force_folder(int parent, const std::string& name) {
  const std::optional<struct stat> status = status_of(parent, name);
  if (!status || !S_ISDIR(status->st_mode)) {
    remove_tree(parent, name);
    check_call(mkdirat(parent, name.c_str(), 0755), "make a folder");
  } else if ((status->st_mode & S_IRWXU) != S_IRWXU) {
    check_call(fchmodat(parent, name.c_str(), (status->st_mode & 07777) | S_IRWXU, 0), "unlock");
  }
  Descriptor folder = open_beneath(parent, name, O_PATH | O_DIRECTORY);
  check_call(folder.get(), "open a folder");
  return folder;
}

void put_file(const CheckFile& file, int folder) {
  std::vector<std::string> names = split(file.path, '/');
  const std::string file_name = names.back();
  names.pop_back();
  Descriptor parent = duplicate(folder);
  for (const std::string& name : names) {
    parent = force_folder(parent.get(), name);
  }
  remove_tree(parent.get(), file_name);
  const Descriptor made = open_beneath(parent.get(), file_name, O_WRONLY | O_CREAT | O_EXCL, 0600);
  check_call(made.get(), "create a file");
  write_all(made.get(), file.content);
  check_call(fchmod(made.get(), file.executable ? 0755 : 0644), "set a file's permissions");
}

}  // namespace

void put_files(const std::vector<CheckFile>& files, int folder) {
  for (const CheckFile& file : files) {
    file.validate();
    try {
      put_file(file, folder);
    } catch (const SystemError& error) {
      throw SystemError(error.code(), "write the check file", shown_path(file.path));
    }
  }
}

}  // namespace provost
