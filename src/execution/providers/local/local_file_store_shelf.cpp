// Bases and snapshots on the Shelf. A layer has the same id on every replica, and each of its
// folders is a part.

#include <unistd.h>

#include <list>
#include <ranges>

#include "base/codec.h"
#include "base/files.h"
#include "base/log.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/local_file_store.h"
#include "execution/providers/local/shelved_folder.h"

namespace provost {
namespace {

struct ShelvedLayer {
  std::string id;
  StoredLayer layer;
  std::vector<std::string> folders;

  static void describe(auto& self, auto& field) {
    field("id", self.id, required);
    field("layer", self.layer);
    field("folders", self.folders);
  }
};

struct ShelvedStack {
  int version = 1;
  std::vector<ShelvedLayer> layers;  // the lowest first
  BaseShape shape;
  StoredSnapshot snapshot;

  static void describe(auto& self, auto& field) {
    field("version", self.version, required);
    field("layers", self.layers);
    field("shape", self.shape);
    field("snapshot", self.snapshot);
  }
};

}  // namespace

void LocalFileStore::shelve(const ShelfItem& item) {
  Shelf* shelf = host_.options.shelf;
  // Memory is of use only to the provider of this machine.
  if (shelf == nullptr || item.id.ends_with(memory_snapshot_suffix) || shelf->renew(item)) {
    return;
  }
  const bool is_base = item.kind == ShelfKind::base;
  const StoredBase base = is_base ? folder_.base(item.id) : StoredBase();
  ShelvedStack stack{.shape = base.shape,
                     .snapshot = is_base ? StoredSnapshot() : folder_.snapshot(item.id)};
  stack.snapshot.is_removed = false;
  std::vector<std::string> parts;
  const std::vector<std::string> ids = folder_.stack(is_base ? base.top : stack.snapshot.top);
  for (const std::string& id : ids | std::views::reverse) {
    stack.layers.push_back({id, read_record<StoredLayer>(folder_.layer_file(id)).value(),
                            folder_.list("layers/" + id + "/tree")});
    for (const std::string& name : stack.layers.back().folders) {
      parts.push_back(path_below(id + "/tree", name));
    }
  }
  shelf->put(item, to_json_text(stack), parts, [&](const std::string& part) {
    return pack_for_shelf(host_, folder_.layer(part),
                          is_base ? Owner::sandbox_user : Owner::unchanged);
  });
}

void LocalFileStore::fetch(const ShelfItem& item) {
  Shelf* shelf = host_.options.shelf;
  if (shelf == nullptr || item.id.empty()) {
    return;
  }
  const bool is_base = item.kind == ShelfKind::base;
  const std::string file = is_base ? folder_.base_file(item.id) : folder_.snapshot_file(item.id);
  const std::optional<std::string> record = status_of(file) ? std::nullopt : shelf->find(item);
  if (!record) {
    return;
  }
  const auto stack = from_json_text<ShelvedStack>(*record, "the shared record of " + item.id);
  // They keep the layers until a record leads to them.
  std::list<LayerStore::Draft> drafts;
  for (const auto& [id, layer, folders] : stack.layers) {
    LayerStore::Draft& draft = drafts.emplace_back(layers_, LayerStore::Draft::Copy{id});
    if (draft.is_committed()) {
      continue;
    }
    remove_sandbox_files(host_, draft.folder());
    // As the helper that makes a snapshot has them, which reads them to merge layers.
    make_helper_folder(host_, draft.folder());
    make_helper_folder(host_, draft.folder() + "/tree");
    for (const std::string& name : folders) {
      const std::string part = path_below(id + "/tree", name);
      restore_from_shelf(host_, part, folder_.layer(part));
    }
    check_call(syncfs(open_folder(draft.folder()).get()), "sync", item.id);
    draft.commit(layer.below, {layer.entries, layer.bytes});
  }
  const std::scoped_lock lock(mutex_);
  uses_[item.id].at = now();
  if (status_of(file)) {
    return;
  }
  if (is_base) {
    write_record(file, StoredBase{stack.layers.empty() ? "" : stack.layers.back().id, stack.shape});
  } else {
    write_record(file, stack.snapshot);
  }
}

void LocalFileStore::shelve_all() {
  for (const ShelfKind kind : {ShelfKind::base, ShelfKind::snapshot}) {
    const bool is_base = kind == ShelfKind::base;
    const std::set<std::string> there = host_.options.shelf->list(kind);
    for (const std::string& name : folder_.list(is_base ? "bases" : "snapshots", ".json")) {
      const std::string id = is_base ? "sha256:" + name : name;
      try {
        if (!there.contains(id)) {
          shelve({kind, id});
        }
      } catch (const Error& error) {
        log_line("cannot share " + id + " with the other replicas: " + error.what());
      }
    }
  }
}

}  // namespace provost
