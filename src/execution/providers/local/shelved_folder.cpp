#include "execution/providers/local/shelved_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/ids.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/unpacker/programs.h"

namespace provost {
namespace {

std::string shelving_folder(const LocalHost& host) {
  return host.options.folder + "/shelving";
}

}  // namespace

Descriptor pack_for_shelf(LocalHost& host, const std::string& folder, Owner owner) {
  const std::string scratch = path_below(shelving_folder(host), new_id("packed"));
  make_helper_folder(host, scratch);
  try {
    run_helper(host, {.arguments = {"layer", "pack"},
                      .folders = {{folder, helper_layer_folder, false, owner},
                                  {scratch, helper_archive_folder, true}}});
    Descriptor archive = open_beneath(open_folder(scratch).get(), "archive", O_RDONLY | O_NONBLOCK);
    check_call(archive.get(), "open the archive of", folder);
    remove_tree(scratch);
    return archive;
  } catch (const std::exception&) {
    remove_tree(scratch);
    throw;
  }
}

void restore_from_shelf(LocalHost& host, const std::string& part, const std::string& folder) {
  make_folders(shelving_folder(host));
  const std::string path = path_below(shelving_folder(host), new_id("fetched"));
  const Descriptor archive = open_file(path, O_RDWR | O_CREAT | O_EXCL);
  unlink(path.c_str());
  host.options.shelf->write_part(part, archive.get());
  check_call(lseek(archive.get(), 0, SEEK_SET), "rewind", part);
  make_helper_folder(host, folder);
  run_helper(host,
             {.arguments = {"layer", host.ids.has_many_ids() ? "restore" : "restore-as-one-id"},
              .folders = {{folder, helper_layer_folder, true}},
              .input_file = archive.get()});
}

void drop_shelving_leftovers(LocalHost& host) {
  remove_tree(shelving_folder(host));
}

}  // namespace provost
