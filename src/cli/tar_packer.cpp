#include "cli/tar_packer.h"

#include <fcntl.h>

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost::cli {
namespace {

constexpr std::size_t tar_block = 512;
constexpr std::size_t tar_name_size = 100;
constexpr std::size_t tar_piece = 256 * kibibyte;
constexpr std::int64_t largest_tar_number = (std::int64_t{1} << 33) - 1;
constexpr std::size_t deepest_tar_folder = 255;

struct TarHeader {
  std::string_view name;
  char type = '0';
  mode_t mode = 0644;
  std::int64_t size = 0;
  std::int64_t modified = 0;
  std::string_view target;
};

std::string format_tar_header(const TarHeader& header) {
  std::string block(tar_block, '\0');
  const auto put = [&](std::size_t offset, std::string_view text) {
    block.replace(offset, text.size(), text);
  };
  const auto octal = [](std::int64_t number) {
    return fmt::format("{:011o}", std::clamp<std::int64_t>(number, 0, largest_tar_number));
  };
  put(0, header.name.substr(0, tar_name_size));
  put(100, fmt::format("{:07o}", header.mode & 0777));
  put(108, "0000000");
  put(116, "0000000");
  put(124, octal(header.size));
  put(136, octal(header.modified));
  put(148, "        ");
  block[156] = header.type;
  put(157, header.target.substr(0, tar_name_size));
  put(257, "ustar");
  put(263, "00");
  const auto add = [](unsigned sum, unsigned char byte) { return sum + byte; };
  put(148, fmt::format("{:06o}{}", std::accumulate(block.begin(), block.end(), 0U, add), '\0'));
  return block;
}

// Its length counts its own digits.
std::string pax_record(std::string_view key, std::string_view value) {
  const std::size_t rest = key.size() + value.size() + 3;
  const std::size_t digits = std::to_string(rest + std::to_string(rest).size()).size();
  return fmt::format("{} {}={}\n", rest + digits, key, value);
}

// What does not fit the header.
std::string pax_records(const TarHeader& header) {
  std::string records;
  if (header.name.size() > tar_name_size) {
    records += pax_record("path", header.name);
  }
  if (header.target.size() > tar_name_size) {
    records += pax_record("linkpath", header.target);
  }
  if (!records.empty()) {
    // A name is bytes, which no reader should convert.
    records.insert(0, pax_record("hdrcharset", "BINARY"));
  }
  if (header.size > largest_tar_number) {
    records += pax_record("size", std::to_string(header.size));
  }
  return records;
}

class TarPacker {
 public:
  TarPacker(const TarSource& source, const std::function<void(std::string_view)>& sink)
      : source_(source), sink_(sink) {}

  void run() {
    add_entries(open_folder(source_.folder).get(), "", 0);
    sink_(pending_.append(2 * tar_block, '\0'));
  }

 private:
  void add_entries(int folder, const std::string& path, std::size_t depth) {
    if (depth > deepest_tar_folder) {
      throw Error(ErrorKind::too_large, "cannot send " + printable(path) + ": it lies more than " +
                                            std::to_string(deepest_tar_folder) + " folders deep");
    }
    std::vector<FolderEntry> entries = list_folder(folder);
    std::ranges::sort(entries, {}, &FolderEntry::name);
    for (const FolderEntry& entry : entries) {
      add_entry(folder, entry.name, path_below(path, entry.name), depth);
    }
  }

  void add_entry(int parent, const std::string& name, const std::string& path, std::size_t depth) {
    const std::optional<struct stat> status = status_of(parent, name);
    if (!status) {
      source_.skipped(SystemError(errno, "read", printable(path)).what());
      return;
    }
    const bool is_folder = S_ISDIR(status->st_mode);
    if (source_.leaves_out(path, is_folder)) {
      return;
    }
    if (S_ISLNK(status->st_mode)) {
      add_header({path, '2', 0777, 0, status->st_mtime, read_link(parent, name)});
      return;
    }
    if (!is_folder && !S_ISREG(status->st_mode)) {
      source_.skipped(printable(path) + " is a device, a FIFO or a socket");
      return;
    }
    const Descriptor opened(
        openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!opened) {
      source_.skipped(SystemError(errno, "read", printable(path)).what());
    } else if (is_folder) {
      // A folder's time moves with every passing file, such as git's locks, and would make each
      // upload a new one.
      add_header({path + "/", '5', status->st_mode});
      add_entries(opened.get(), path, depth + 1);
    } else {
      add_header({path, '0', status->st_mode, status->st_size, status->st_mtime});
      add_content(opened.get(), status->st_size, path);
    }
  }

  void add_header(const TarHeader& header) {
    if (const std::string records = pax_records(header); !records.empty()) {
      add(format_tar_header({"PaxHeader", 'x', 0644, std::ssize(records)}));
      add(records);
      pad(records.size());
    }
    add(format_tar_header(header));
  }

  void add_content(int file, std::uint64_t size, const std::string& path) {
    for (std::uint64_t offset = 0; offset < size;) {
      const std::string bytes = read_at(file, offset, std::min(tar_piece, size - offset));
      if (bytes.empty()) {
        throw Error(ErrorKind::conflict, printable(path) + " shrank while it was read; try again");
      }
      add(bytes);
      offset += bytes.size();
    }
    pad(size);
  }

  void pad(std::uint64_t size) { pending_.append((tar_block - (size % tar_block)) % tar_block, 0); }

  void add(std::string_view bytes) {
    pending_ += bytes;
    if (pending_.size() >= tar_piece) {
      sink_(pending_);
      pending_.clear();
    }
  }

  const TarSource& source_;
  const std::function<void(std::string_view)>& sink_;
  std::string pending_;
};

}  // namespace

void pack_tar(const TarSource& source, const std::function<void(std::string_view)>& sink) {
  TarPacker(source, sink).run();
}

}  // namespace provost::cli
