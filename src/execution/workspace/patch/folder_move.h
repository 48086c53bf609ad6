// One step of an apply: a single rename or mkdir in the user's folder.
//
// No step destroys anything. A file that comes in waits in the step's slot, a hidden name near its
// path, and one that goes out is put there. Whether a step has happened can be told from the slot,
// so undoing needs no record of progress and can itself be repeated.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

enum class MoveKind : std::uint8_t { take_out, take_out_folder, make_folder, put_in, exchange };
constexpr auto names_of(MoveKind) {
  return names("take_out", "take_out_folder", "make_folder", "put_in", "exchange");
}

struct FolderMove {
  MoveKind kind = MoveKind::exchange;
  std::string path;
  std::string slot;
  std::optional<FileVersion> outgoing;
  std::optional<FileVersion> incoming;

  static void describe(auto& self, auto& field) {
    field("kind", self.kind, required);
    field("path", self.path, required);
    field("slot", self.slot, required);
    field("outgoing", self.outgoing);
    field("incoming", self.incoming);
  }
};

// The file system cannot swap two names in one step, as with NFS.
class ExchangeUnsupported : public Error {
 public:
  ExchangeUnsupported() : Error("this file system cannot exchange two files") {}
};

// Throws `conflict`: somebody changed `path` while the patch was being applied.
[[noreturn]] void refuse_concurrent_change(const std::string& path);

void make_move(int folder, const FolderMove& move);

// After the move: whether what went out is what was meant to.
bool took_what_was_expected(int folder, const FolderMove& move);

// Undoes the move if it was made. A path that has been edited since is left as it is; what had
// gone out of it is then kept under a visible name, which is returned.
std::optional<std::string> undo_move(int folder, const FolderMove& move);

void clear_slot(int folder, const FolderMove& move);

}  // namespace provost
