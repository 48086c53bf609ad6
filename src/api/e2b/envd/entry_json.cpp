#include "api/e2b/envd/entry_json.h"

#include <charconv>

#include "base/text.h"
#include "harness/e2b/inside/file_call.h"

namespace provost::e2b {
namespace {

// That of a symlink is its target's. The clients leave an entry without a type out of a list.
std::string_view type_name_of(const DetailedEntry& details) {
  const FileType type = details.target_type.value_or(details.entry.type);
  if (type == FileType::file || type == FileType::folder) {
    return type == FileType::file ? "FILE_TYPE_FILE" : "FILE_TYPE_DIRECTORY";
  }
  return details.entry.type == FileType::symlink ? "FILE_TYPE_SYMLINK" : "FILE_TYPE_UNSPECIFIED";
}

// As in "drwxr-xr-x".
std::string permissions_of(FileType type, unsigned mode) {
  std::string text = std::string(1, std::string_view("-dL?").at(static_cast<std::size_t>(type)));
  unsigned bit = 0400;
  for (const char letter : std::string_view("rwxrwxrwx")) {
    text += (mode & bit) != 0 ? letter : '-';
    bit /= 2;
  }
  return text;
}

std::string_view event_name_of(FileEventKind kind) {
  switch (kind) {
    case FileEventKind::created:
      return "EVENT_TYPE_CREATE";
    case FileEventKind::modified:
      return "EVENT_TYPE_WRITE";
    case FileEventKind::deleted:
      return "EVENT_TYPE_REMOVE";
    case FileEventKind::moved_away:
      return "EVENT_TYPE_RENAME";
    case FileEventKind::status_changed:
      return "EVENT_TYPE_CHMOD";
    default:
      return "EVENT_TYPE_UNSPECIFIED";
  }
}

}  // namespace

json::object written_json(const DetailedEntry& details) {
  const std::string path = to_utf8(details.entry.path);
  json::object metadata;
  for (const auto& [name, value] : details.attributes) {
    if (name.starts_with(metadata_prefix)) {
      metadata[name.substr(metadata_prefix.size())] = value;
    }
  }
  json::object object{{"name", path == "/" ? path : path.substr(path.rfind('/') + 1)},
                      {"type", "file"},
                      {"path", path}};
  // Older Python clients fail at a key that they do not know.
  if (!metadata.empty()) {
    object["metadata"] = std::move(metadata);
  }
  return object;
}

json::object entry_json(const DetailedEntry& details) {
  const FileEntry& entry = details.entry;
  unsigned mode = 0;
  std::from_chars(entry.mode.data(), entry.mode.data() + entry.mode.size(), mode, 8);
  json::object object = written_json(details);
  object["type"] = type_name_of(details);
  object["size"] = std::to_string(entry.size);
  object["mode"] = mode & 0777U;
  object["permissions"] = permissions_of(entry.type, mode);
  object["owner"] = to_utf8(details.owner);
  object["group"] = to_utf8(details.group);
  object["modifiedTime"] = format_time(entry.modified_at);
  if (entry.target) {
    object["isSymlink"] = true;
    object["symlinkTarget"] = to_utf8(*entry.target);
  }
  return object;
}

json::object event_json(const DetailedEvent& event) {
  json::object object{{"name", to_utf8(event.change.path)},
                      {"type", event_name_of(event.change.event)}};
  if (event.entry) {
    object["entry"] = entry_json(*event.entry);
  }
  return object;
}

}  // namespace provost::e2b
