#include "execution/providers/local/unpacker/programs.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/upload.h"
#include "execution/providers/local/containment/plan.h"
#include "execution/providers/local/unpacker/exact_archive.h"
#include "execution/providers/local/unpacker/layer_archive.h"
#include "execution/providers/local/unpacker/unpack.h"

namespace provost {
namespace {

void drop_passing_files(int top, bool keeps_tmp) {
  if (!keeps_tmp) {
    remove_tree(top, "tmp");
  }
  if (const Descriptor etc = open_beneath(top, "etc", O_RDONLY | O_DIRECTORY)) {
    for (const char* name : {"hostname", "hosts", "resolv.conf"}) {
      remove_tree(etc.get(), name);
    }
  }
}

Unpacked seal(int top, bool keeps_tmp) {
  drop_passing_files(top, keeps_tmp);
  Unpacked sealed;
  for (std::vector<std::string> pending{""}; !pending.empty();) {
    const std::string path = std::move(pending.back());
    pending.pop_back();
    const Descriptor folder = open_beneath(top, path, O_RDONLY | O_DIRECTORY);
    const std::string shown = in_backticks("/" + path);
    for (const FolderEntry& entry : list_folder(check_call(folder.get(), "open", shown))) {
      if (entry.type == DT_DIR) {
        pending.push_back(path_below(path, entry.name));
      } else if (entry.type == DT_REG) {
        const struct stat status = status_of(folder.get(), entry.name).value();
        sealed.bytes += status.st_size / status.st_nlink;
        if ((status.st_mode & (S_ISUID | S_ISGID)) != 0) {
          check_call(fchmodat(folder.get(), entry.name.c_str(), status.st_mode & 0777, 0),
                     "clear set-id bits in", shown);
        }
      }
    }
  }
  // An ordinary user's daemon can move only a folder of its own.
  check_call(fchown(top, geteuid(), getegid()), "take over the layer");
  check_call(fchmod(top, 0755), "open up the layer");
  return sealed;
}

Unpacked unpack_upload(int top, std::uint64_t most_bytes) {
  try {
    Unpacked unpacked = unpack(STDIN_FILENO, top,
                               {.keeps_owners = false,
                                .has_whiteouts = false,
                                .most_entries = most_upload_entries,
                                .most_bytes = most_bytes});
    check_call(fchmod(top, 0755), "open up the workspace");
    unpacked.implied_folders.clear();
    return unpacked;
  } catch (const Error& error) {
    constexpr std::string_view layer = "the layer";
    std::string message = error.what();
    if (message.starts_with(layer)) {
      message.replace(0, layer.size(), "the upload");
    }
    throw Error(error.kind(), message);
  }
}

Unpacked carry_out(std::string_view mode) {
  if (mode == "hash") {
    return {LayerArchive(STDIN_FILENO, UnpackOptions().most_bytes).finish()};
  }
  const Descriptor folder = open_folder(helper_layer_folder);
  if (mode == "seal" || mode == "seal-with-tmp") {
    return seal(folder.get(), mode != "seal");
  }
  if (mode == "pack" || mode.starts_with("restore")) {
    check_call(fchdir(folder.get()), "enter the layer");
    if (mode == "pack") {
      const std::string archive = path_below(helper_archive_folder, "archive");
      pack_exactly(open_file(archive, O_WRONLY | O_CREAT | O_EXCL).get());
    } else {
      restore_exactly(STDIN_FILENO, mode == "restore");
    }
    return {};
  }
  if (mode.starts_with(upload_mode)) {
    return unpack_upload(folder.get(),
                         parse_number<std::uint64_t>(mode.substr(upload_mode.size())).value_or(0));
  }
  return unpack(STDIN_FILENO, folder.get(), {.keeps_owners = mode == "unpack"});
}

}  // namespace

int layer_main(std::string_view mode) {
  try {
    const Unpacked layer = carry_out(mode);
    std::string answer = layer.diff_id + "\n" + std::to_string(layer.bytes) + "\n";
    if (mode.starts_with(upload_mode)) {
      answer += std::to_string(layer.entries) + "\n";
    }
    for (const std::string& path : layer.implied_folders) {
      answer.append(path).push_back('\0');
    }
    write_all(STDOUT_FILENO, answer);
    return 0;
  } catch (const Error& error) {
    write_all(STDERR_FILENO, error.what());
    return error.kind() == ErrorKind::invalid ? helper_refusal : 1;
  }
}

}  // namespace provost
