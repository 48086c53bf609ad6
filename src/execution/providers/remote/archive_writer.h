// Writes a tar or cpio file in which everything has one owner.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <memory>
#include <string>

struct archive;

namespace provost {

class ArchiveWriter {
 public:
  enum class Format : std::uint8_t { tar, cpio };
  ArchiveWriter(const std::string& path, Format format, unsigned owner);

  struct Entry {
    std::string path;
    mode_t mode = 0;  // with its type
    std::int64_t size = 0;
    std::time_t changed_at = 0;
    std::string symlink;
    std::string hard_link;  // the path of an earlier entry
  };
  void begin(const Entry& entry);
  void write(std::string_view bytes);

  void add_folder(const std::string& path, mode_t mode = 0755);
  void add_file(const std::string& path, std::string_view content, mode_t mode = 0644);
  void finish();

 private:
  void check(long result) const;

  std::unique_ptr<archive, int (*)(archive*)> archive_;
  unsigned owner_;
};

}  // namespace provost
