#include "execution/providers/local/local_image_store.h"

#include <unistd.h>

#include <cstdio>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "execution/providers/local/containment/accounts.h"
#include "execution/providers/local/environment_folder.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/image_folder.h"
#include "execution/providers/local/image_planner.h"
#include "execution/providers/local/image_view.h"
#include "execution/providers/local/shelved_folder.h"
#include "execution/providers/local/unpacker/programs.h"

namespace provost {
namespace {

// What stays is tried again at the next start.
void discard(LocalHost& host, const std::string& path) {
  try {
    remove_sandbox_files(host, path);
  } catch (const Error& error) {
    log_line("cannot remove " + path + ": " + error.what());
  }
}

void check_hash(const std::string& found, const std::string& diff_id) {
  if (found != diff_id) {
    throw Error(ErrorKind::invalid, "the layer's content has the hash " + in_backticks(found) +
                                        ", and the image says " + diff_id);
  }
}

struct ShelvedImageLayer {
  int version = 1;
  std::uint64_t bytes = 0;
  std::string implied_folders;  // in base64

  static void describe(auto& self, auto& field) {
    field("version", self.version, required);
    field("bytes", self.bytes);
    field("implied_folders", self.implied_folders);
  }
};

}  // namespace

struct LocalImageStore::Answer {
  std::string diff_id;
  std::uint64_t bytes = 0;
  std::string implied_folders;
};

LocalImageStore::LocalImageStore(LocalHost& host)
    : host_(host), scratch_(host.options.folder + "/images/unfinished") {
  discard(host_, scratch_);
}

void LocalImageStore::shelve(const std::string& key) {
  Shelf* shelf = host_.options.shelf;
  if (shelf == nullptr || shelf->renew({ShelfKind::image_layer, key})) {
    return;
  }
  const std::string folder = ImageFolder(host_).layer(key);
  const ShelvedImageLayer record{
      .bytes = parse_number<std::uint64_t>(provost::read_file(folder + "/size")).value_or(0),
      .implied_folders = to_base64(provost::read_file(folder + "/implied", gibibyte))};
  shelf->put({ShelfKind::image_layer, key}, to_json_text(record), {key}, [&](const std::string&) {
    return pack_for_shelf(host_, folder + "/files", Owner::unchanged);
  });
}

void LocalImageStore::shelve_all() {
  const std::set<std::string> there = host_.options.shelf->list(ShelfKind::image_layer);
  for (const std::string& key : layers()) {
    try {
      if (!there.contains(key)) {
        shelve(key);
      }
    } catch (const Error& error) {
      log_line("cannot share the layer " + key + " with the other replicas: " + error.what());
    }
  }
}

void LocalImageStore::fetch(const std::vector<std::string>& keys) {
  Shelf* shelf = host_.options.shelf;
  const auto is_missing = [&](const std::string& key) {
    return shelf != nullptr && !status_of(ImageFolder(host_).layer(key));
  };
  for (const std::string& key : keys) {
    if (!is_missing(key)) {
      continue;
    }
    const std::scoped_lock one_at_a_time(fetching_);
    if (const auto text =
            is_missing(key) ? shelf->find({ShelfKind::image_layer, key}) : std::nullopt) {
      const auto record = from_json_text<ShelvedImageLayer>(*text, "the shared record of " + key);
      add_layer(key, [&](const std::string& files) {
        restore_from_shelf(host_, key, files);
        return Answer{key, record.bytes, from_base64(record.implied_folders).value_or("")};
      });
    }
  }
}

bool LocalImageStore::has_layer(const std::string& key) {
  fetch({key});
  return status_of(ImageFolder(host_).layer(key)).has_value();
}

std::uint64_t LocalImageStore::unpack_layer(const std::string& diff_id, int archive) {
  if (const auto size = read_file_if_present(ImageFolder(host_).layer(diff_id) + "/size")) {
    check_hash(run_on_layer("hash", "", archive).diff_id, diff_id);
    shelve(diff_id);
    return parse_number<std::uint64_t>(*size).value_or(0);
  }
  const std::uint64_t bytes = add_layer(diff_id, [&](const std::string& files) {
    make_helper_folder(host_, files);
    Answer answer =
        run_on_layer(host_.ids.has_many_ids() ? "unpack" : "unpack-as-one-id", files, archive);
    check_hash(answer.diff_id, diff_id);
    return answer;
  });
  shelve(diff_id);
  return bytes;
}

std::uint64_t LocalImageStore::keep_layer(const std::string& key, const std::string& environment_id,
                                          TmpFolder tmp) {
  const std::string written =
      path_below(EnvironmentFolder(host_.environments_folder, environment_id).files(), system_part);
  if (!status_of(written)) {
    throw Error(
        ErrorKind::invalid,
        "cannot keep a layer of " + environment_id +
            ": it has no image, or held its files in memory, as with a `disk_mb` of up to 1024");
  }
  const std::uint64_t bytes = add_layer(key, [&](const std::string& files) {
    Answer answer = run_on_layer(tmp == TmpFolder::kept ? "seal-with-tmp" : "seal", written, -1);
    check_call(std::rename(written.c_str(), files.c_str()), "move", written);
    return answer;
  });
  shelve(key);
  return bytes;
}

std::optional<std::string> LocalImageStore::read_file(const std::vector<std::string>& layers,
                                                      const std::string& path,
                                                      std::size_t longest) {
  fetch(layers);
  ImageView view(ImageFolder(host_).layers(layers));
  try {
    return view.read(path, longest);
  } catch (const SystemError& error) {
    if (error.code() != ELOOP) {
      throw;
    }
    return std::nullopt;
  }
}

std::vector<std::string> LocalImageStore::list_names(const std::vector<std::string>& layers,
                                                     const std::string& path) {
  fetch(layers);
  try {
    return ImageView(ImageFolder(host_).layers(layers)).list(path);
  } catch (const SystemError& error) {
    if (error.code() != ELOOP) {
      throw;
    }
    return {};
  }
}

std::optional<std::string> LocalImageStore::find_home(const std::vector<std::string>& layers,
                                                      const std::string& user) {
  fetch(layers);
  ImageView view(ImageFolder(host_).layers(layers));
  try {
    const std::string passwd = view.read("/etc/passwd", longest_account_file).value_or("");
    const std::string home = find_account(user.substr(0, user.find(':')), passwd, "").home;
    return has_home(view, home) ? std::optional(home) : std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid) {
      throw;
    }
    return std::nullopt;
  }
}

std::vector<std::string> LocalImageStore::layers() {
  std::vector<std::string> keys;
  for (const FolderEntry& entry : list_folder(open_folder(ImageFolder(host_).path()).get())) {
    keys.push_back("sha256:" + entry.name);
  }
  return keys;
}

bool LocalImageStore::remove_layer(const std::string& key) {
  const ImageFolder folder(host_);
  const std::string withdrawn = new_scratch_path();
  if (!folder.withdraw(key, withdrawn)) {
    return false;
  }
  // Half a layer must not come back under its name after a crash.
  sync_folder(folder.path());
  discard(host_, withdrawn + "/files");
  discard(host_, withdrawn);
  return true;
}

LocalImageStore::Answer LocalImageStore::run_on_layer(const std::string& mode,
                                                      const std::string& files, int archive) {
  HelperJob job{.arguments = {"layer", mode}, .input_file = archive};
  if (!files.empty()) {
    job.folders.push_back({files, helper_layer_folder, true});
  }
  const std::string text = run_helper(host_, job);
  const std::size_t first = text.find('\n');
  const std::size_t second = text.find('\n', first + 1);
  const auto bytes = parse_number<std::uint64_t>(text.substr(first + 1, second - first - 1));
  if (second == std::string::npos || !bytes) {
    throw Error("the helper that reads a layer gave no answer");
  }
  return {text.substr(0, first), *bytes, text.substr(second + 1)};
}

std::uint64_t LocalImageStore::add_layer(
    const std::string& key, const std::function<Answer(const std::string&)>& make_files) {
  const std::string destination = ImageFolder(host_).layer(key);
  const std::string unfinished = new_scratch_path();
  try {
    make_folders(unfinished);
    check_call(chmod(unfinished.c_str(), 0711), "open up", unfinished);
    const Answer answer = make_files(unfinished + "/files");
    write_file(unfinished + "/implied", answer.implied_folders);
    write_file(unfinished + "/size", std::to_string(answer.bytes));
    check_call(syncfs(open_folder(unfinished).get()), "sync the layer", key);
    // If another has made it meanwhile, that one stays.
    if (std::rename(unfinished.c_str(), destination.c_str()) < 0) {
      if (errno != ENOTEMPTY && errno != EEXIST) {
        throw SystemError(errno, "store the layer", key);
      }
      discard(host_, unfinished);
    }
    sync_folder(parent_of(destination));
    return answer.bytes;
  } catch (const std::exception&) {
    discard(host_, unfinished);
    throw;
  }
}

std::string LocalImageStore::new_scratch_path() const {
  make_folders(scratch_);
  return scratch_ + "/" + new_id("layer");
}

}  // namespace provost
