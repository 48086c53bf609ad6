// Writes a layer, as overlayfs reads it, during a walk of some other tree. A folder is made only
// once something is put into it. Depth costs neither stack nor descriptors, and no symlink is
// followed. What the layer already has under a name gives way.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/descriptor.h"
#include "base/hash.h"

namespace provost {

// An entry's inode data and extended attributes, less those that only its own overlay can read.
struct EntryTraits {
  struct stat status{};
  std::vector<std::pair<std::string, std::string>> attributes;
  bool is_opaque = false;

  // Of an open file or folder.
  static EntryTraits read(int entry);
};

struct LayerSize {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
};

class LayerWriter {
 public:
  // The layer is the folder `tree` in `folder`.
  explicit LayerWriter(const std::string& folder);

  // With `hides_lower`, the folder is made at once, and is opaque.
  void enter(const std::string& name, EntryTraits traits, bool hides_lower);
  // Makes the entered folder even if nothing is put into it.
  void keep_folder();
  void leave();

  // Holes stay holes. `hash`, if any, gets the content.
  void put_file(const std::string& name, int source, const EntryTraits& traits, Sha256* hash);
  void put_symlink(const std::string& name, const std::string& target, const struct stat& status);
  // An empty file, a FIFO, a socket or a whiteout.
  void put_node(const std::string& name, const struct stat& status);
  void put_whiteout(const std::string& name);

  LayerSize size() const { return size_; }
  // Whether finish() will sync the layer's whole file system.
  bool will_sync_all() const;

  // Afterwards the layer survives a loss of power.
  LayerSize finish();

 private:
  struct Folder {
    std::string name;
    EntryTraits traits;
    bool hides_lower = false;
  };

  void make_folder(const Folder& folder);
  int make_room(const std::string& name);
  static void set_traits(int entry, const std::string& name, const EntryTraits& traits);
  void set_traits(const std::string& name, const struct stat& status) const;
  void sync(int entry);

  Descriptor top_;
  Descriptor links_;    // one more name for each file that has several
  Descriptor current_;  // the innermost folder that is made
  std::vector<Folder> entered_;
  std::size_t made_ = 0;  // how many of those are
  std::size_t syncs_ = 0;
  LayerSize size_;
};

}  // namespace provost
