// What file actions print, and the exit codes by which they fail.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/fields.h"
#include "base/time.h"

namespace provost {

enum class FileExit : std::uint8_t { done, failed, not_found, conflict, forbidden, exists };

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

// The JSON of the entry on such a line. Empty for the lines that open and close the array.
inline std::string_view entry_on_line(std::string_view line) {
  return line.starts_with('{') ? line.substr(0, line.rfind('}') + 1) : "";
}

// What `stat` prints, and `list` with `details`. With that, `write`, `move` and `mkdir` print one
// for what they have made. Its path is absolute.
struct DetailedEntry {
  FileEntry entry;
  std::string owner;  // a name, or else a number
  std::string group;
  std::optional<FileType> target_type;            // of a symlink that leads somewhere
  std::map<std::string, std::string> attributes;  // the extended ones below `user.`

  static void describe(auto& self, auto& field) {
    FileEntry::describe(self.entry, field);
    field("owner", self.owner);
    field("group", self.group);
    field("target_type", self.target_type);
    field("attributes", self.attributes);
  }
};

// `watching` comes first, once no change can be missed. After `overflow`, some have been.
// Without `details`, `moved_away` is told as `deleted`, and `status_changed` as `modified`.
enum class FileEventKind : std::uint8_t {
  watching,
  created,
  modified,
  deleted,
  overflow,
  moved_away,
  status_changed
};
constexpr auto names_of(FileEventKind) {
  return names("watching", "created", "modified", "deleted", "overflow", "moved_away",
               "status_changed");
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

// With `details` it prints these.
struct DetailedEvent {
  FileEvent change;
  std::optional<DetailedEntry> entry;  // as it is when the event is told, unless it is gone

  static void describe(auto& self, auto& field) {
    FileEvent::describe(self.change, field);
    field("entry", self.entry);
  }
};

}  // namespace provost
