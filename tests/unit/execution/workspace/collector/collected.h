// A workspace whose layers a test builds by hand, and the collector's answer about it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "contract/collection.h"
#include "execution/workspace/file_tree.h"
#include "support/scratch_folder.h"

namespace provost {

struct Collected {
  std::map<ArtifactKind, std::string> items;  // other than files
  std::map<std::string, std::string> files;
  std::vector<Change> changes;
  CollectSummary summary;

  // As in "modified src/a.c", with " conflict" after it where that holds.
  std::vector<std::string> change_list() const;
};

Collected decode_answer(int file);
Collected run_collector(const CollectRequest& request);

struct TestWorkspace {
  TestWorkspace();

  // Fills the upper folder as overlayfs would after these edits. With `opaque`, each folder at the
  // top is one that was deleted and made again.
  void write_upper(const FileTree& before, const FileTree& after, bool opaque = false) const;

  // Asks for the patch, of a base that has not changed since it was mounted.
  CollectRequest request() const;
  Collected collect() const { return run_collector(request()); }

  ScratchFolder scratch;
  std::string base = scratch / "base";
  std::string upper = scratch / "upper";
  std::string merged = scratch / "merged";
};

void set_overlay_attribute(const std::string& path, const std::string& name,
                           std::string_view value);

}  // namespace provost
