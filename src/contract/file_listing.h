// What file actions print, and the exit codes by which they fail.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fields.h"
#include "base/time.h"

namespace provost {

enum class FileExit : std::uint8_t { done, failed, not_found, conflict, forbidden };

enum class FileType : std::uint8_t { file, folder, symlink, other };
constexpr auto names_of(FileType) {
  return names("file", "folder", "symlink", "other");
}

// `list` prints a JSON array of these, with one on each line.
struct FileEntry {
  std::string path;  // below the folder that was listed
  FileType type = FileType::file;
  std::uint64_t size = 0;
  std::string mode;  // in octal
  Time modified_at;
  std::optional<std::string> target;  // of a symlink

  static void describe(auto& self, auto& field) {
    field("path", self.path);
    field("type", self.type);
    field("size", self.size);
    field("mode", self.mode);
    field("modified_at", self.modified_at);
    field("target", self.target);
  }
};

// `watching` comes first, once no change can be missed. After `overflow`, some have been.
enum class FileEventKind : std::uint8_t { watching, created, modified, deleted, overflow };
constexpr auto names_of(FileEventKind) {
  return names("watching", "created", "modified", "deleted", "overflow");
}

// `watch` prints these as JSON Lines.
struct FileEvent {
  FileEventKind event = FileEventKind::watching;
  std::string path;

  static void describe(auto& self, auto& field) {
    field("event", self.event);
    field("path", self.path);
  }
};

}  // namespace provost
