// The folder of the local FileStore, and the records in it.
//
//   layers/ID/tree/PART   a layer: what changed since the layers below it, as overlayfs reads it
//   layers/ID/index       the state of the source when it was copied
//   layers/ID.json        a StoredLayer; written last, removed first
//   bases/HEX.json, snapshots/ID.json, holds/ENVIRONMENT.json
//   sources/KEY           the latest layers that were copied from one folder or environment
//   volumes/TENANT/KIND/NAME/files
//
// A layer never changes, and no file is linked into two: programs such as gzip refuse a file that
// has more links than they can see.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "contract/volume.h"

namespace provost {

inline constexpr std::size_t most_stacked_layers = 12;

struct StoredLayer {
  std::vector<std::string> below;  // top first
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;

  static void describe(auto& self, auto& field) {
    field("below", self.below);
    field("entries", self.entries);
    field("bytes", self.bytes);
  }
};

// What a base has besides its part `files`. Its part `git` is the folder that is meant here.
enum class BaseRepository : std::uint8_t {
  none,
  own,        // `.git` is among its files
  concealed,  // its own, as the collector needs it where commands do not see all of it
  linked,     // the common folder of a linked worktree
  enclosing,  // with the parts `ignore-0`, `ignore-1` and so on
};
constexpr auto names_of(BaseRepository) {
  return names("none", "own", "concealed", "linked", "enclosing");
}

struct BaseShape {
  BaseRepository repository = BaseRepository::none;
  std::string own_part;    // what leads from `git` to a linked worktree's own folder
  std::string inner_path;  // where commands find a linked worktree's `git`; empty if hidden
  std::string path_in_repository;
  std::vector<std::string> ignoring_folders;

  static void describe(auto& self, auto& field) {
    field("repository", self.repository);
    field("own_part", self.own_part);
    field("inner_path", self.inner_path);
    field("path_in_repository", self.path_in_repository);
    field("ignoring_folders", self.ignoring_folders);
  }
};

struct StoredBase {
  std::string top;  // of its newest copy, which has the newest times
  BaseShape shape;
  std::vector<std::string> former_tops;  // that an environment may still have mounted

  static void describe(auto& self, auto& field) {
    field("top", self.top);
    field("shape", self.shape);
    field("former_tops", self.former_tops);
  }
};

struct StoredSnapshot {
  std::string top;  // empty if nothing was written
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  bool is_removed = false;  // but an environment still has it

  static void describe(auto& self, auto& field) {
    field("top", self.top);
    field("files", self.files);
    field("bytes", self.bytes);
    field("is_removed", self.is_removed);
  }
};

// What an environment has, from its creation until it is destroyed.
struct StoreHold {
  std::string base_digest;
  std::string snapshot_id;
  std::vector<std::string> volumes;  // as volume_key() names them

  bool operator==(const StoreHold&) const = default;
  static void describe(auto& self, auto& field) {
    field("base_digest", self.base_digest);
    field("snapshot_id", self.snapshot_id);
    field("volumes", self.volumes);
  }
};

std::string volume_key(const std::string& tenant, VolumeKind kind, const std::string& name);

// `Record` is one of the four above that start with "Store". A write is atomic and durable.
template <class Record>
std::optional<Record> read_record(const std::string& file);
template <class Record>
void write_record(const std::string& file, const Record& record);

std::string format_shape(const BaseShape& shape);

class StoreFolder {
 public:
  explicit StoreFolder(const std::string& provider_folder) : path_(provider_folder + "/stored") {}

  std::string path(const std::string& below) const { return path_ + "/" + below; }
  std::string layer(const std::string& id) const { return path("layers/" + id); }
  std::string layer_file(const std::string& id) const { return layer(id) + ".json"; }
  std::string volume(const std::string& key) const { return path("volumes/" + key); }
  // These throw `invalid` for what is no digest or id.
  std::string base_file(const std::string& digest) const;
  std::string snapshot_file(const std::string& snapshot_id) const;
  std::string hold_file(const std::string& environment_id) const;

  // The names in one of its folders. With a suffix, those that have it, without it.
  std::vector<std::string> list(const std::string& below, std::string_view suffix = "") const;

  // These throw `not_found`.
  StoredBase base(const std::string& digest) const;
  StoredSnapshot snapshot(const std::string& snapshot_id) const;

  // A layer and those below it, top first. Empty if `top` is, or if it has been removed.
  std::vector<std::string> stack(const std::string& top) const;
  // The host paths that make up one part of a stack, top first.
  std::vector<std::string> paths_of(const std::vector<std::string>& stack,
                                    const std::string& part) const;

 private:
  std::string path_;
};

}  // namespace provost
