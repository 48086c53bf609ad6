// A copy of a mount that is attached nowhere yet.
#pragma once

#include <string>

#include "base/descriptor.h"

namespace provost {

// Copies `path` with the mounts below it. Nothing mounted on the copy shows anywhere else, and
// set-id bits mean nothing in it. The path must hold no symlink, so that it still means what
// policy saw.
Descriptor copy_mount_tree(const std::string& path, bool writable);

// Makes the tree's files appear to belong to other users, as `user_namespace` maps them. Needs
// real root. False if the file system cannot do that.
bool map_tree_owners(int tree, int user_namespace);

void attach_mount_tree(int tree, const std::string& target);
void make_mount_read_only(const std::string& path);

}  // namespace provost
