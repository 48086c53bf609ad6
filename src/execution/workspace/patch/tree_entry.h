// What lies at a path below a folder, read without following any symlink, and how git names it.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/fields.h"

namespace provost {

using ByteSink = std::function<void(std::string_view)>;
// Hands all its bytes to the sink, in order.
using ByteSource = std::function<void(const ByteSink&)>;

enum class FileMode : std::uint8_t { regular, executable, symlink };
constexpr auto names_of(FileMode) {
  return names("100644", "100755", "120000");
}

// All that a patch knows of a file. A symlink's content is its target.
struct FileVersion {
  FileMode mode = FileMode::regular;
  std::string blob_id;

  bool operator==(const FileVersion&) const = default;
  static void describe(auto& self, auto& field) {
    field("mode", self.mode);
    field("blob_id", self.blob_id);
  }
};

// Git's SHA-1 name for some content, in hex.
std::string blob_id_of(std::uint64_t size, const ByteSource& content);
std::string blob_id_of(std::string_view content);

// The last name of a path, in the folder that holds it.
struct Place {
  Descriptor parent;  // empty, with errno set, if it cannot be reached through real folders
  std::string name;

  static Place find(int folder, const std::string& path);
  // Throws if the parent cannot be reached.
  static Place require(int folder, const std::string& path);
};

class TreeEntry {
 public:
  enum class Kind : std::uint8_t {
    absent,
    obstructed,  // a file or symlink stands in place of one of its folders
    folder,
    file,
    symlink,
    special,  // a FIFO, socket or device; never opened
  };

  TreeEntry() = default;
  // Throws SystemError if something is there but cannot be read.
  TreeEntry(int folder, const std::string& path);

  Kind kind() const { return kind_; }
  bool has_content() const { return kind_ == Kind::file || kind_ == Kind::symlink; }
  const struct stat& status() const { return status_; }
  int descriptor() const { return file_.get(); }  // of a file

  // These treat an entry without content as empty.
  std::uint64_t size() const;
  FileMode mode() const;
  void read(const ByteSink& sink) const;
  std::string bytes() const;

  // Reads all the content. Nothing if there is none.
  std::optional<FileVersion> version() const;

 private:
  Kind kind_ = Kind::absent;
  struct stat status_{};
  Descriptor file_;
  std::string target_;
};

// Makes a file or symlink where nothing is. If `replaced` is a file, the new one gets its other
// permission bits and, as far as this process may give them, its owner and group.
void create_entry(const Place& place, FileMode mode, const ByteSource& content,
                  const TreeEntry& replaced);

// Removes the folders that lead to `path`, from the inside out, for as long as they are empty.
void remove_empty_parents(int folder, const std::string& path);

}  // namespace provost
