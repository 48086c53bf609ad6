#include "execution/providers/local/unpacker/exact_archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t exact_block_size = 256 * kibibyte;

using OwnedArchive = std::unique_ptr<archive, int (*)(archive*)>;

// A full disk is only a warning to libarchive.
void require_done(const OwnedArchive& handle, long result) {
  if (result < 0) {
    const char* reason = archive_error_string(handle.get());
    throw Error("cannot copy the stored files: " + printable(reason == nullptr ? "" : reason));
  }
}

bool read_next_entry(const OwnedArchive& source, archive_entry*& entry) {
  const int result = archive_read_next_header(source.get(), &entry);
  require_done(source, result);
  return result != ARCHIVE_EOF;
}

// Labels of the host's security modules mean nothing on another.
void drop_host_attributes(archive_entry* entry) {
  std::vector<std::pair<std::string, std::string>> kept;
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  archive_entry_xattr_reset(entry);
  while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
    if (const std::string key = name; key.starts_with("user.") || key == "security.capability") {
      kept.emplace_back(key, std::string(static_cast<const char*>(value), size));
    }
  }
  archive_entry_xattr_clear(entry);
  for (const auto& [key, bytes] : kept) {
    archive_entry_xattr_add_entry(entry, key.c_str(), bytes.data(), bytes.size());
  }
}

}  // namespace

void pack_exactly(int archive) {
  const OwnedArchive disk(archive_read_disk_new(), &archive_read_free);
  const OwnedArchive packed(archive_write_new(), &archive_write_free);
  require_done(disk, archive_read_disk_set_behavior(disk.get(), ARCHIVE_READDISK_NO_FFLAGS));
  require_done(disk, archive_read_disk_open(disk.get(), "."));
  require_done(packed, archive_write_set_format_pax(packed.get()));
  require_done(packed, archive_write_add_filter_zstd(packed.get()));
  require_done(packed, archive_write_set_options(packed.get(),
                                                 "pax:hdrcharset=BINARY,zstd:compression-level=1"));
  require_done(packed, archive_write_open_fd(packed.get(), archive));
  const std::unique_ptr<archive_entry_linkresolver, void (*)(archive_entry_linkresolver*)> links(
      archive_entry_linkresolver_new(), &archive_entry_linkresolver_free);
  archive_entry_linkresolver_set_strategy(links.get(), ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE);

  std::vector<char> block(exact_block_size);
  for (archive_entry* entry = nullptr; read_next_entry(disk, entry);) {
    require_done(disk, archive_read_disk_descend(disk.get()));
    if (archive_entry_filetype(entry) == AE_IFSOCK) {
      continue;
    }
    drop_host_attributes(entry);
    archive_entry* none = nullptr;
    archive_entry_linkify(links.get(), &entry, &none);
    require_done(packed, archive_write_header(packed.get(), entry));
    const bool has_content = archive_entry_filetype(entry) == AE_IFREG;
    for (std::int64_t left = has_content ? archive_entry_size(entry) : 0; left > 0;) {
      const la_ssize_t size = archive_read_data(disk.get(), block.data(), block.size());
      require_done(disk, size);
      if (size == 0) {
        break;  // the rest is a hole
      }
      require_done(packed, archive_write_data(packed.get(), block.data(), size));
      left -= size;
    }
  }
  require_done(packed, archive_write_close(packed.get()));
}

void restore_exactly(int archive, bool keeps_owners) {
  const OwnedArchive packed(archive_read_new(), &archive_read_free);
  const OwnedArchive disk(archive_write_disk_new(), &archive_write_free);
  require_done(packed, archive_read_support_format_tar(packed.get()));
  require_done(packed, archive_read_support_filter_zstd(packed.get()));
  require_done(packed, archive_read_open_fd(packed.get(), archive, exact_block_size));
  require_done(
      disk,
      archive_write_disk_set_options(
          disk.get(), ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_XATTR |
                          ARCHIVE_EXTRACT_ACL | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                          ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS |
                          (keeps_owners ? ARCHIVE_EXTRACT_OWNER : 0)));
  for (archive_entry* entry = nullptr; read_next_entry(packed, entry);) {
    require_done(packed, archive_read_extract2(packed.get(), entry, disk.get()));
  }
  require_done(disk, archive_write_close(disk.get()));
}

}  // namespace provost
