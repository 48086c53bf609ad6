#include "execution/images/image_files.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t block_size = 256 * kibibyte;
constexpr std::uint64_t largest_expansion = 128 * gibibyte;
constexpr std::size_t most_members = 10'000;
constexpr int most_links = 8;

using Archive = std::unique_ptr<archive, decltype(&archive_read_free)>;

[[noreturn]] void refuse_archive(const Archive& reader) {
  const char* reason = archive_error_string(reader.get());
  refuse_input("it is no whole tar file: " +
               printable(reason != nullptr ? reason : "it ends early"));
}

void start_reading(const Archive& reader, int file) {
  check_call(lseek(file, 0, SEEK_SET), "rewind the file");
  if (archive_read_open_fd(reader.get(), file, block_size) != ARCHIVE_OK) {
    refuse_archive(reader);
  }
}

std::string normalised(const std::string& name) {
  return join(split(std::filesystem::path("/" + name).lexically_normal().string(), '/'), "/");
}

}  // namespace

ImageFiles::ImageFiles(const std::string& path, BlobStore& spool,
                       const std::function<void()>& check)
    : file_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0) {
    refuse_input(SystemError(errno, "open it").what());
  }
  is_folder_ = S_ISDIR(status.st_mode);
  if (is_folder_) {
    return;
  }
  if (!S_ISREG(status.st_mode) || status.st_size == 0) {
    refuse_input("it is neither a folder nor a tar file");
  }
  expand(spool, check);
  list_members();
}

void ImageFiles::expand(BlobStore& spool, const std::function<void()>& check) {
  const Archive reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_zstd(reader.get());
  archive_read_support_filter_xz(reader.get());
  archive_read_support_filter_bzip2(reader.get());
  archive_read_support_format_raw(reader.get());
  start_reading(reader, file_.get());
  if (archive_filter_code(reader.get(), 0) == ARCHIVE_FILTER_NONE) {
    return;
  }
  if (archive_entry* entry = nullptr;
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK) {
    refuse_archive(reader);
  }
  expanded_ = spool.create();
  std::string block(block_size, '\0');
  while (const la_ssize_t count = archive_read_data(reader.get(), block.data(), block.size())) {
    if (count < 0) {
      refuse_archive(reader);
    }
    if (expanded_->size() > largest_expansion) {
      throw Error(ErrorKind::too_large, "it expands beyond " + format_size(largest_expansion));
    }
    expanded_->write({block.data(), static_cast<std::size_t>(count)});
    check();
  }
  file_ = duplicate(expanded_->descriptor());
}

void ImageFiles::list_members() {
  const Archive reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  start_reading(reader, file_.get());
  archive_entry* entry = nullptr;
  for (std::size_t count = 0;; ++count) {
    const int status = archive_read_next_header(reader.get(), &entry);
    if (status == ARCHIVE_EOF) {
      return;
    }
    if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY) {
      refuse_archive(reader);
    }
    if (count == most_members) {
      refuse_input("it has more than " + count_of(most_members, "file") + ", so it is no image");
    }
    const char* path = archive_entry_pathname(entry);
    const std::string name = normalised(path != nullptr ? path : "");
    // `docker save` stores a layer that occurs twice as a link.
    if (const char* other = archive_entry_hardlink(entry)) {
      members_[name] = {.link = normalised(other)};
    } else if (const char* target = archive_entry_symlink(entry)) {
      members_[name] = {.link = normalised(name + "/../" + target)};
    } else if (archive_entry_filetype(entry) == AE_IFREG) {
      members_[name] = {static_cast<std::uint64_t>(archive_filter_bytes(reader.get(), 0)),
                        static_cast<std::uint64_t>(archive_entry_size(entry))};
    }
  }
}

std::optional<ImageFiles::Extent> ImageFiles::find(const std::string& name) const {
  std::string path = normalised(name);
  if (is_folder_) {
    Descriptor file(openat(file_.get(), path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file && errno != ENOENT) {
      refuse_input(SystemError(errno, "open", in_backticks(path, 120)).what());
    }
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
      return std::nullopt;
    }
    return Extent{std::move(file), 0, static_cast<std::uint64_t>(status.st_size)};
  }
  for (int links = 0; links <= most_links && members_.contains(path); ++links) {
    const Member& member = members_.at(path);
    if (member.link.empty()) {
      return Extent{duplicate(file_.get()), member.offset, member.size};
    }
    path = member.link;
  }
  return std::nullopt;
}

void ImageFiles::read(const std::string& name, const ByteSink& sink) const {
  const std::optional<Extent> extent = find(name);
  if (!extent) {
    refuse_input("it lacks the file " + in_backticks(name, 120));
  }
  for (std::uint64_t done = 0; done < extent->size;) {
    const std::string block = read_at(extent->file.get(), extent->offset + done,
                                      std::min<std::uint64_t>(block_size, extent->size - done));
    if (block.empty()) {
      refuse_input("its file " + in_backticks(name, 120) + " is cut short");
    }
    sink(block);
    done += block.size();
  }
}

std::string ImageFiles::read_document(const std::string& name) const {
  std::string text;
  read(name, [&](std::string_view bytes) {
    if (text.append(bytes).size() > largest_image_document) {
      throw Error(ErrorKind::too_large, "its file " + in_backticks(name, 120) +
                                            " is larger than the limit of " +
                                            format_size(largest_image_document));
    }
  });
  return text;
}

}  // namespace provost
