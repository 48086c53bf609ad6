#include "execution/scanning/helper/packed_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t unpacked_block_size = 128 * kibibyte;

std::string text_or_empty(const char* text) {
  return text == nullptr ? "" : text;
}

}  // namespace

// No reader takes more than packing_of() has seen: with every format allowed, a file that starts
// with zeros would pass for an empty tar file.
PackedReader::PackedReader(Packing packing)
    : archive_(archive_read_new(), archive_read_free), block_(unpacked_block_size, '\0') {
  archive* reader = archive_.get();
  if (reader == nullptr) {
    throw Error("there is no memory to open it");
  }
  if (packing == Packing::compressed) {
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
          archive_read_support_filter_xz, archive_read_support_filter_zstd,
          archive_read_support_filter_lz4, archive_read_support_filter_lzip,
          archive_read_support_filter_compress, archive_read_support_filter_rpm,
          archive_read_support_format_raw, archive_read_support_format_empty}) {
      support(reader);
    }
  } else if (packing == Packing::tar) {
    archive_read_support_format_tar(reader);
    check(archive_read_set_format_option(reader, "tar", "read_concatenated_archives", "1"));
  } else {
    for (const auto support : {archive_read_support_format_zip, archive_read_support_format_7zip,
                               archive_read_support_format_rar, archive_read_support_format_rar5,
                               archive_read_support_format_cab, archive_read_support_format_ar,
                               archive_read_support_format_cpio}) {
      support(reader);
    }
    // It would otherwise keep the members below __MACOSX to itself.
    check(archive_read_set_format_option(reader, "zip", "mac-ext", nullptr));
  }
}

PackedReader::PackedReader(Packing packing, std::string_view bytes) : PackedReader(packing) {
  check(archive_read_open_memory(archive_.get(), bytes.data(), bytes.size()));
  if (packing == Packing::compressed && archive_filter_count(archive_.get()) < 2) {
    throw Error("its compression cannot be undone");
  }
}

PackedReader::PackedReader(BlockSource tar) : PackedReader(Packing::tar) {
  source_ = std::move(tar);
  const auto supply = [](archive*, void* data, const void** start) -> la_ssize_t {
    auto& self = *static_cast<PackedReader*>(data);
    try {
      const std::string_view block = self.source_();
      *start = block.data();
      return static_cast<la_ssize_t>(block.size());
    } catch (...) {
      self.source_failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  check(archive_read_open(archive_.get(), this, nullptr, supply, nullptr));
}

std::optional<PackedMember> PackedReader::next() {
  archive_entry* entry = nullptr;
  const int result = archive_read_next_header(archive_.get(), &entry);
  if (result == ARCHIVE_EOF) {
    check(ARCHIVE_OK);
    return std::nullopt;
  }
  // A warning is about metadata, such as a name in another encoding.
  check(result == ARCHIVE_WARN ? ARCHIVE_OK : result);
  return PackedMember{.name = text_or_empty(archive_entry_pathname(entry)),
                      .link_target = text_or_empty(archive_entry_symlink(entry)),
                      .declared_size = static_cast<std::uint64_t>(
                          std::max<la_int64_t>(archive_entry_size(entry), 0)),
                      .is_folder = archive_entry_filetype(entry) == AE_IFDIR,
                      .is_encrypted = archive_entry_is_encrypted(entry) != 0};
}

std::string_view PackedReader::read() {
  std::size_t filled = 0;
  while (filled < block_.size()) {
    const la_ssize_t count =
        archive_read_data(archive_.get(), block_.data() + filled, block_.size() - filled);
    check(count);
    if (count == 0) {
      break;
    }
    filled += count;
  }
  return std::string_view(block_).substr(0, filled);
}

void PackedReader::check(std::int64_t result) {
  if (source_failure_) {
    std::rethrow_exception(source_failure_);
  }
  if (result < 0) {
    const char* said = archive_error_string(archive_.get());
    throw Error(said == nullptr ? "it is damaged" : said);
  }
}

}  // namespace provost
