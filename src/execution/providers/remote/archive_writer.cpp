#include "execution/providers/remote/archive_writer.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"

namespace provost {

ArchiveWriter::ArchiveWriter(const std::string& path, Format format, unsigned owner)
    : archive_(archive_write_new(), &archive_write_free), owner_(owner) {
  // GNU's tar takes names as bytes, in any locale.
  check(format == Format::tar ? archive_write_set_format_gnutar(archive_.get())
                              : archive_write_set_format_cpio_newc(archive_.get()));
  check(archive_write_open_filename(archive_.get(), path.c_str()));
}

void ArchiveWriter::begin(const Entry& entry) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(archive_entry_new(),
                                                                        &archive_entry_free);
  archive_entry_copy_pathname(header.get(), entry.path.c_str());
  archive_entry_set_mode(header.get(), entry.mode);
  archive_entry_set_size(header.get(), entry.size);
  archive_entry_set_mtime(header.get(), entry.changed_at, 0);
  archive_entry_set_uid(header.get(), owner_);
  archive_entry_set_gid(header.get(), owner_);
  archive_entry_set_nlink(header.get(), 1);
  if (!entry.symlink.empty()) {
    archive_entry_copy_symlink(header.get(), entry.symlink.c_str());
  } else if (!entry.hard_link.empty()) {
    archive_entry_copy_hardlink(header.get(), entry.hard_link.c_str());
  }
  check(archive_write_header(archive_.get(), header.get()));
}

void ArchiveWriter::write(std::string_view bytes) {
  check(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
}

void ArchiveWriter::add_folder(const std::string& path, mode_t mode) {
  begin({path, S_IFDIR | mode});
}

void ArchiveWriter::add_file(const std::string& path, std::string_view content, mode_t mode) {
  begin({path, S_IFREG | mode, std::ssize(content)});
  write(content);
}

void ArchiveWriter::finish() {
  check(archive_write_close(archive_.get()));
}

void ArchiveWriter::check(long result) const {
  if (result < 0 && result != ARCHIVE_WARN) {
    const char* reason = archive_error_string(archive_.get());
    throw Error(std::string("cannot write an archive: ") + (reason == nullptr ? "" : reason));
  }
}

}  // namespace provost
