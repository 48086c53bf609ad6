// Captured bases that are made from an archive.

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/upload.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/local_file_store.h"
#include "execution/providers/local/unpacker/programs.h"

namespace provost {
namespace {

UnpackedArchive unpack_in_helper(LocalHost& host, int archive, std::uint64_t most_bytes,
                                 const std::string& files) {
  make_helper_folder(host, files);
  const std::vector<std::string> lines = split(
      run_helper(host,
                 {.arguments = {"layer", std::string(upload_mode) + std::to_string(most_bytes)},
                  .folders = {{files, helper_layer_folder, true}},
                  .input_file = archive}),
      '\n');
  const auto number_in = [&](std::size_t line) {
    return lines.size() == 3 ? parse_number<std::uint64_t>(lines[line]) : std::nullopt;
  };
  const std::optional<std::uint64_t> bytes = number_in(1);
  const std::optional<std::uint64_t> entries = number_in(2);
  if (!bytes || *bytes > most_bytes || !entries || *entries > most_upload_entries ||
      !is_sha256(lines[0])) {
    throw Error("the helper that unpacks an upload gave no answer");
  }
  return {.digest = lines[0], .bytes = *bytes, .entries = *entries};
}

}  // namespace

void LocalFileStore::unpack_base(const Identity& owner, int archive, std::uint64_t most_bytes,
                                 const std::function<void(const UnpackedArchive&)>& record) {
  LayerStore::Draft draft(layers_, new_id("upload"));
  const std::string files = draft.folder() + "/tree/files";
  make_folders(parent_of(files));
  UnpackedArchive unpacked = unpack_in_helper(host_, archive, most_bytes, files);
  check_call(syncfs(open_folder(draft.folder()).get()), "sync the upload");

  // The helper read hostile bytes. Whatever it claims, it can name no base of another's.
  unpacked.base_digest = sha256(join(
      std::vector<std::string>{"upload", owner.tenant, owner.subject(), unpacked.digest}, "\n"));
  const auto git = status_of(files + "/.git");
  const bool has_repository = git && S_ISDIR(git->st_mode);
  if (!renew_base(unpacked.base_digest)) {
    keep_base(unpacked.base_digest, draft.commit({}, {.entries = 1, .bytes = unpacked.bytes}),
              {.repository = has_repository ? BaseRepository::own : BaseRepository::none});
  }
  shelve({ShelfKind::base, unpacked.base_digest});
  record(unpacked);
  const std::scoped_lock lock(mutex_);
  Use& use = uses_[unpacked.base_digest];
  use = {use.awaited_holds - std::min<std::size_t>(use.awaited_holds, 1), now()};
}

bool LocalFileStore::renew_base(const std::string& digest) {
  const std::scoped_lock lock(mutex_);
  if (!status_of(folder_.base_file(digest))) {
    return false;
  }
  Use& use = uses_[digest];
  use = {use.awaited_holds + 1, now()};
  return true;
}

void LocalFileStore::remove_bases(const std::set<std::string>& digests) {
  {
    const std::scoped_lock lock(mutex_);
    const std::set<std::string> in_environments = held();
    for (const std::string& digest : digests) {
      if (!in_environments.contains(digest)) {
        remove_tree(folder_.base_file(digest));
        uses_.erase(digest);
      }
    }
  }
  if (Shelf* shelf = host_.options.shelf) {
    for (const std::string& digest : digests) {
      shelf->remove({ShelfKind::base, digest});
    }
  }
  sync_folder(folder_.path("bases"));
  sweep({}, false);
}

}  // namespace provost
