// Program::mirror, which keeps folders of two sandboxes alike. Its argv[0] is a MirrorRequest.
//
// The sender walks its folders and writes frames to standard output for what differs from an index
// that it noted earlier. The receiver takes those as untrusted input. Files, folders and symlinks
// arrive with their modes, and files with their times; hard links arrive as copies, and nothing
// else at all. The sender's standard error is the disk space of what it sent, in decimal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost {

inline constexpr std::size_t deepest_mirrored_folder = 900;

// `digest` only writes a FilesDigest to standard error, which is the same on both sides afterwards.
enum class MirrorSide : std::uint8_t { receiver, sender, digest };
constexpr auto names_of(MirrorSide) {
  return names("receiver", "sender", "digest");
}

struct MirrorRequest {
  MirrorSide side = MirrorSide::receiver;
  std::vector<std::string> folders;  // the same on both sides
  std::string index;                 // a file; the sender sends all if it is empty or missing
  std::string next_index;  // a file to write, of the folders as they are afterwards; empty: none

  static void describe(auto& self, auto& field) {
    field("side", self.side);
    field("folders", self.folders);
    field("index", self.index);
    field("next_index", self.next_index);
  }
};

// Each is about the folder that was entered last. A frame's channel is the mode, where there is
// one.
enum class MirrorFrame : std::uint8_t {
  top = 1,  // the channel is its place among the request's folders
  enter,    // a name
  leave,
  names,  // some of those that the folder has, each ended by a zero byte
  prune,  // it has no others
  file,   // a name; then `data`, then `close`
  data,   // an offset of 8 bytes, then bytes
  close,  // the size, and the time of its last change in nanoseconds, of 8 bytes each
  link,   // a name, a zero byte, the target
  done,
};

}  // namespace provost
