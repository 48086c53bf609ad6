#include "execution/providers/local/local_file_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "execution/providers/local/base_sources.h"
#include "execution/providers/local/environment_folder.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/layer_copy.h"
#include "execution/providers/local/stored_layout.h"

namespace provost {
namespace {

constexpr std::chrono::minutes longest_wait_for_a_record(10);
// A sweep reads every snapshot's record. Beyond this many, a removal leaves it to the collection.
constexpr std::size_t most_snapshots_to_sweep = 100;

StoreHold hold_for(const EnvironmentSpec& spec) {
  const Origin& origin = spec.origin;
  StoreHold hold{origin.base_digest, origin.snapshot_id};
  if (origin.blank_volumes) {
    return hold;
  }
  for (const VolumeSpec& volume : spec.volumes) {
    hold.volumes.push_back(volume_key(origin.tenant, VolumeKind::volume, volume.name));
  }
  if (!spec.home.empty()) {
    hold.volumes.push_back(volume_key(origin.tenant, VolumeKind::home, spec.home));
  }
  return hold;
}

}  // namespace

LocalFileStore::LocalFileStore(LocalHost& host)
    : host_(host),
      folder_(host.options.folder),
      layers_(folder_, [&host](const std::string& path) { remove_sandbox_files(host, path); }) {
  if (!status_of(folder_.path("volumes"))) {
    for (const char* name : {"layers", "bases", "snapshots", "holds", "sources", "trash"}) {
      make_folders(folder_.path(name));
    }
    make_folders(folder_.path("volumes"));
  }
  for (const std::string& id : folder_.list("holds", ".json")) {
    if (EnvironmentFolder(host.environments_folder, id).exists()) {
      holds_[id] = read_record<StoreHold>(folder_.hold_file(id)).value_or(StoreHold());
    } else {
      remove_tree(folder_.hold_file(id));
    }
  }
}

void LocalFileStore::hold(const std::string& environment_id, const EnvironmentSpec& spec) {
  check_volume_targets(spec);
  const StoreHold wanted = hold_for(spec);
  if (wanted == StoreHold()) {
    return;
  }
  fetch({ShelfKind::base, wanted.base_digest});
  fetch({ShelfKind::snapshot, wanted.snapshot_id});
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = holds_.find(environment_id);
        known != holds_.end() && known->second == wanted) {
      return;
    }
    if (!wanted.base_digest.empty()) {
      folder_.base(wanted.base_digest);
      Use& use = uses_[wanted.base_digest];
      use.awaited_holds -= std::min<std::size_t>(use.awaited_holds, 1);
    }
    if (!wanted.snapshot_id.empty()) {
      folder_.snapshot(wanted.snapshot_id);
    }
    for (const std::string& key : wanted.volumes) {
      make_volume(key, parent_of(key).ends_with("/home") ? VolumeKind::home : VolumeKind::volume);
    }
    holds_[environment_id] = wanted;
  }
  write_record(folder_.hold_file(environment_id), wanted);
}

void LocalFileStore::release(const std::string& environment_id) {
  std::unique_lock lock(mutex_);
  const auto released = holds_.extract(environment_id);
  if (!released) {
    return;
  }
  released_.notify_all();
  const StoreHold& hold = released.mapped();
  remove_tree(folder_.hold_file(environment_id));
  if (!hold.base_digest.empty()) {
    uses_[hold.base_digest].at = now();
  }
  const auto snapshot = hold.snapshot_id.empty()
                            ? std::nullopt
                            : read_record<StoredSnapshot>(folder_.snapshot_file(hold.snapshot_id));
  lock.unlock();
  if (snapshot && snapshot->is_removed) {
    remove_snapshot(hold.snapshot_id);
  }
}

std::string LocalFileStore::capture(const EnvironmentSpec& spec) {
  if (!spec.has_host_workspace() || spec.write) {
    return "";
  }
  std::string digest = copy_base(spec);
  shelve({ShelfKind::base, digest});
  return digest;
}

std::string LocalFileStore::digest_in_place(EnvironmentSpec spec) {
  spec.write = true;
  return spec.has_host_workspace() ? copy_base(spec) : "";
}

std::string LocalFileStore::copy_base(const EnvironmentSpec& spec) {
  BaseSources sources = find_base_sources(spec, host_.options.owner_homes, host_.options.own_paths);
  LayerStore::Draft draft(layers_, sources.key);
  std::vector<std::string> below = draft.latest();
  if (below.size() >= most_stacked_layers) {
    // One layer then holds all that has changed since the first.
    below = {below.back()};
  }
  make_folders(draft.folder());
  LayerWriter writer(draft.folder());
  const TreeIndex index =
      copy_trees(std::move(sources.trees), TreeKind::host_folder,
                 read_index_of(below.empty() ? "" : folder_.layer(below.front())), writer);
  const LayerSize size = writer.finish();
  std::string top = below.empty() ? "" : below.front();
  if (size.entries > 0) {
    write_index_of(draft.folder(), index);
    top = draft.commit(below, size);
  }
  std::string digest = sha256(digest_of(index, sources.owner) + format_shape(sources.shape));
  keep_base(digest, top, sources.shape);
  return digest;
}

void LocalFileStore::keep_base(const std::string& digest, const std::string& top,
                               const BaseShape& shape) {
  const std::scoped_lock lock(mutex_);
  Use& use = uses_[digest];
  use = {use.awaited_holds + 1, now()};
  const std::string file = folder_.base_file(digest);
  StoredBase base = read_record<StoredBase>(file).value_or(StoredBase{.shape = shape});
  if (base.top != top) {
    std::erase(base.former_tops, top);
    if (!base.top.empty()) {
      base.former_tops.push_back(base.top);
    }
    base.top = top;
    write_record(file, base);
  }
}

bool LocalFileStore::has_base(const std::string& digest) {
  if (Shelf* shelf = host_.options.shelf;
      shelf != nullptr && shelf->find({ShelfKind::base, digest})) {
    return true;
  }
  const std::scoped_lock lock(mutex_);
  return !digest.empty() && status_of(folder_.base_file(digest));
}

std::optional<std::string> LocalFileStore::read_base_file(const std::string& digest,
                                                          const std::string& path,
                                                          std::size_t longest) {
  fetch({ShelfKind::base, digest});
  const std::optional<StoredBase> base = read_record<StoredBase>(folder_.base_file(digest));
  for (const std::string& layer : folder_.paths_of(folder_.stack(base ? base->top : ""), "files")) {
    const Descriptor file =
        open_beneath(open_folder(layer).get(), path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    // A whiteout, or a file in place of one of its folders, gives another error.
    if (!file && errno == ENOENT) {
      continue;
    }
    const auto status = file ? status_of(file.get(), "") : std::nullopt;
    if (!status || !S_ISREG(status->st_mode) || std::cmp_greater(status->st_size, longest)) {
      break;
    }
    return read_at(file.get(), 0, status->st_size);
  }
  return std::nullopt;
}

StoredFiles LocalFileStore::snapshot(const std::string& environment_id, const EnvironmentSpec& spec,
                                     const std::string& snapshot_id) {
  const std::string file = folder_.snapshot_file(snapshot_id);
  if (spec.write) {
    throw Error(ErrorKind::unsupported,
                "a workspace that is written in place has no snapshot; leave out --write");
  }
  const EnvironmentFolder environment(host_.environments_folder, environment_id);
  if (!environment.holds_files()) {
    throw Error(ErrorKind::not_found, "no files of " + environment_id + " are on the disk");
  }
  const StoredSnapshot start = spec.origin.snapshot_id.empty()
                                   ? StoredSnapshot()
                                   : folder_.snapshot(spec.origin.snapshot_id);
  LayerStore::Draft draft(layers_, environment_id);
  std::vector<std::string> below =
      draft.latest().empty() ? folder_.stack(start.top) : draft.latest();
  LayerCopy copy{environment.files(), draft.folder(),
                 draft.latest().empty() ? "" : folder_.layer(below.front())};
  for (std::size_t count = layers_.count_to_merge(below); count > 0; --count) {
    copy.merged.push_back(folder_.layer(below.front()));
    below.erase(below.begin());
  }
  const CopiedLayer copied = copy_layer_in_helper(host_, copy);
  StoredSnapshot made{below.empty() ? "" : below.front(), start.files + copied.source.files,
                      start.bytes + copied.source.bytes};
  if (copied.size.entries > 0) {
    made.top = draft.commit(below, copied.size);
  }
  {
    const std::scoped_lock lock(mutex_);
    uses_[snapshot_id] = {1, now()};
    write_record(file, made);
  }
  shelve({ShelfKind::snapshot, snapshot_id});
  return {made.files, made.bytes, copied.source.copied_bytes};
}

void LocalFileStore::sync(const std::string& environment_id) {
  EnvironmentFolder(host_.environments_folder, environment_id).sync();
}

void LocalFileStore::remove_snapshot(const std::string& snapshot_id) {
  {
    const std::scoped_lock lock(mutex_);
    retire_snapshot(snapshot_id);
    if (const std::string memory = snapshot_id + std::string(memory_snapshot_suffix);
        status_of(folder_.snapshot_file(memory))) {
      retire_snapshot(memory);
    }
  }
  if (folder_.list("snapshots", ".json").size() <= most_snapshots_to_sweep) {
    sweep({}, false);
  }
}

void LocalFileStore::retire_snapshot(const std::string& snapshot_id) {
  const std::string file = folder_.snapshot_file(snapshot_id);
  std::optional<StoredSnapshot> snapshot = read_record<StoredSnapshot>(file);
  uses_.erase(snapshot_id);
  if (!held().contains(snapshot_id)) {
    remove_tree(file);
    sync_folder(parent_of(file));
  } else if (snapshot && !snapshot->is_removed) {
    snapshot->is_removed = true;
    write_record(file, *snapshot);
  }
}

std::set<std::string> LocalFileStore::held() const {
  std::set<std::string> found;
  for (const auto& [environment_id, hold] : holds_) {
    found.insert({hold.base_digest, hold.snapshot_id});
  }
  return found;
}

bool LocalFileStore::is_in_use(const std::string& name, Time since) const {
  const auto use = uses_.find(name);
  return use != uses_.end() &&
         (use->second.at >= since ||
          (use->second.awaited_holds > 0 && use->second.at + longest_wait_for_a_record > since));
}

std::set<std::string> LocalFileStore::collect_records(const NeededFiles& needed, bool dry_run,
                                                      RemovedFiles& removed) {
  const std::set<std::string> in_environments = held();
  const auto is_busy = [&](const std::string& name) {
    return in_environments.contains(name) || is_in_use(name, needed.since);
  };
  std::set<std::string> gone;
  for (const std::string& hex : folder_.list("bases", ".json")) {
    const std::string digest = "sha256:" + hex;
    if (is_busy(digest)) {
      continue;
    }
    if (!needed.base_digests.contains(digest)) {
      gone.insert(folder_.base_file(digest));
      ++removed.bases;
    } else if (StoredBase base = folder_.base(digest); !dry_run && !base.former_tops.empty()) {
      base.former_tops.clear();
      write_record(folder_.base_file(digest), base);
    }
  }
  for (const std::string& id : folder_.list("snapshots", ".json")) {
    const std::string recorded = id.substr(
        0, id.size() - (id.ends_with(memory_snapshot_suffix) ? memory_snapshot_suffix.size() : 0));
    if (needed.expired_snapshot_ids.contains(recorded) && !in_environments.contains(id)) {
      gone.insert(folder_.snapshot_file(id));
    } else if (!is_busy(id) && !needed.snapshot_ids.contains(recorded)) {
      gone.insert(folder_.snapshot_file(id));
      ++removed.leftovers;
    }
  }
  if (!dry_run) {
    for (const std::string& file : gone) {
      remove_tree(file);
    }
    std::erase_if(uses_, [&](const auto& use) { return !is_in_use(use.first, needed.since); });
  }
  return gone;
}

RemovedFiles LocalFileStore::collect(const NeededFiles& needed, bool dry_run) {
  RemovedFiles removed;
  std::set<std::string> gone;
  {
    const std::scoped_lock lock(mutex_);
    gone = collect_records(needed, dry_run, removed);
  }
  if (!dry_run && !gone.empty()) {
    sync_folder(folder_.path("bases"));
    sync_folder(folder_.path("snapshots"));
  }
  // A base that was removed may have been captured again by now.
  const LayerStore::Swept swept = sweep(dry_run ? gone : std::set<std::string>(), dry_run);
  removed.leftovers += swept.leftovers;
  removed.bytes = swept.bytes;
  const std::scoped_lock one_removal(trash_mutex_);
  for (const std::string& name : folder_.list("trash")) {
    ++removed.leftovers;
    if (!dry_run) {
      remove_sandbox_files(host_, folder_.path("trash/" + name + "/files"));
      remove_tree(folder_.path("trash/" + name));
    }
  }
  return removed;
}

LayerStore::Swept LocalFileStore::sweep(const std::set<std::string>& gone, bool dry_run) {
  const auto list_tops = [&] {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> tops;
    for (const std::string& hex : folder_.list("bases", ".json")) {
      if (!gone.contains(folder_.base_file("sha256:" + hex))) {
        const StoredBase base = folder_.base("sha256:" + hex);
        tops.push_back(base.top);
        tops.insert(tops.end(), base.former_tops.begin(), base.former_tops.end());
      }
    }
    for (const std::string& id : folder_.list("snapshots", ".json")) {
      if (!gone.contains(folder_.snapshot_file(id))) {
        tops.push_back(folder_.snapshot(id).top);
      }
    }
    return tops;
  };
  return layers_.sweep(list_tops, dry_run);
}

}  // namespace provost
