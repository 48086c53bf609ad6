#include "execution/providers/local/unpacker/layer_archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <algorithm>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

std::string text_of(const char* text) {
  return text == nullptr ? "" : text;
}

}  // namespace

// One reader undoes the compression and another reads the tar file, since the hash is of the
// bytes between them.
LayerArchive::LayerArchive(int file, std::uint64_t most_bytes)
    : most_bytes_(most_bytes),
      plain_(archive_read_new(), archive_read_free),
      tar_(nullptr, archive_read_free) {
  archive* plain = plain_.get();
  check(plain, archive_read_support_filter_gzip(plain));
  check(plain, archive_read_support_filter_zstd(plain));
  check(plain, archive_read_support_format_raw(plain));
  check(plain, archive_read_support_format_empty(plain));
  check(plain, archive_read_open_fd(plain, file, 256 * kibibyte));
  archive_entry* whole = nullptr;
  const int result = archive_read_next_header(plain, &whole);
  check(plain, result);
  is_at_end_ = result == ARCHIVE_EOF;
}

std::optional<ArchiveEntry> LayerArchive::next() {
  if (!tar_) {
    open_tar();
  }
  archive_entry* header = nullptr;
  const int result = archive_read_next_header(tar_.get(), &header);
  check(tar_.get(), result);
  if (result == ARCHIVE_EOF) {
    return std::nullopt;
  }
  const char* hard_link = archive_entry_hardlink(header);
  return ArchiveEntry{
      .name = text_of(archive_entry_pathname(header)),
      .mode = archive_entry_mode(header),
      .uid = archive_entry_uid(header),
      .gid = archive_entry_gid(header),
      .modified = {archive_entry_mtime(header), archive_entry_mtime_nsec(header)},
      .size = static_cast<std::uint64_t>(std::max<std::int64_t>(archive_entry_size(header), 0)),
      .symlink = text_of(archive_entry_symlink(header)),
      .hard_link = hard_link == nullptr ? std::nullopt : std::optional<std::string>(hard_link)};
}

void LayerArchive::write_content(int file) {
  la_int64_t position = 0;
  while (true) {
    const void* block = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    const int result = archive_read_data_block(tar_.get(), &block, &size, &offset);
    check(tar_.get(), result);
    if (result == ARCHIVE_EOF) {
      if (offset > position) {
        check_call(ftruncate(file, offset), "extend a file of the layer");
      }
      return;
    }
    if (size == 0) {
      continue;
    }
    if (offset != position) {
      check_call(lseek(file, offset, SEEK_SET), "skip a hole in a file of the layer");
    }
    write_all(file, {static_cast<const char*>(block), size});
    position = offset + static_cast<la_int64_t>(size);
  }
}

std::string LayerArchive::finish() {
  while (!read_plain().empty()) {
  }
  return hash_.hash();
}

std::string_view LayerArchive::read_plain() {
  const void* block = nullptr;
  std::size_t size = 0;
  while (size == 0 && !is_at_end_) {
    la_int64_t offset = 0;
    const int result = archive_read_data_block(plain_.get(), &block, &size, &offset);
    check(plain_.get(), result);
    is_at_end_ = result == ARCHIVE_EOF;
  }
  bytes_ += size;
  if (bytes_ > most_bytes_) {
    throw Error(ErrorKind::invalid, "the layer is larger than " + format_size(most_bytes_));
  }
  const std::string_view bytes(static_cast<const char*>(block), size);
  hash_.update(bytes);
  return bytes;
}

void LayerArchive::open_tar() {
  const auto read = [](archive*, void* context, const void** block) -> la_ssize_t {
    auto& self = *static_cast<LayerArchive*>(context);
    try {
      const std::string_view bytes = self.read_plain();
      *block = bytes.data();
      return static_cast<la_ssize_t>(bytes.size());
    } catch (const std::exception&) {
      self.failure_ = std::current_exception();
      return -1;
    }
  };
  tar_.reset(archive_read_new());
  check(tar_.get(), archive_read_support_format_tar(tar_.get()));
  check(tar_.get(), archive_read_support_format_empty(tar_.get()));
  check(tar_.get(), archive_read_open(tar_.get(), this, nullptr, read, nullptr));
}

// A warning is no failure: a name that is not in the locale's encoding draws one, and is kept.
void LayerArchive::check(archive* reader, int result) const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  if (result != ARCHIVE_OK && result != ARCHIVE_EOF && result != ARCHIVE_WARN) {
    throw Error(ErrorKind::invalid, "the layer is no sound tar, gzip or zstd archive: " +
                                        printable(text_of(archive_error_string(reader))));
  }
}

}  // namespace provost
