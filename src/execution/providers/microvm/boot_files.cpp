#include "execution/providers/microvm/boot_files.h"

#include <archive.h>
#include <fcntl.h>

#include <array>
#include <filesystem>

#include <fmt/format.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "execution/providers/remote/archive_writer.h"

namespace provost {
namespace {

constexpr auto unused_boot_file_lifetime = std::chrono::days(30);
constexpr std::string_view disk_prefix = "system-";

// Each after those that it needs. One that the folder lacks is taken to be built in.
constexpr std::array machine_modules{
    "virtio_ring",   "virtio",    "virtio_mmio",    "virtio_blk",     "virtio_console", "squashfs",
    "crc16",         "mbcache",   "crc32c_generic", "jbd2",           "ext4",           "libcrc32c",
    "nfnetlink",     "nf_tables", "nf_defrag_ipv4", "nf_defrag_ipv6", "nf_conntrack",   "nf_nat",
    "nft_chain_nat", "nft_ct",    "nft_redir"};

// Whether it is plain or compressed.
std::string read_module(const std::string& path) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), &archive_read_free);
  archive_read_support_filter_all(reader.get());
  archive_read_support_format_raw(reader.get());
  archive_entry* entry = nullptr;
  const bool is_open =
      archive_read_open_filename(reader.get(), path.c_str(), 64 * kibibyte) == ARCHIVE_OK &&
      archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK;
  std::string bytes;
  std::array<char, 64 * kibibyte> block;
  for (la_ssize_t count = 1; count != 0; bytes.append(block.data(), count)) {
    count = is_open ? archive_read_data(reader.get(), block.data(), block.size()) : -1;
    if (count < 0) {
      throw Error(ErrorKind::invalid, "cannot read the module " + printable(path));
    }
  }
  return bytes;
}

void write_initramfs(const std::string& path, const std::string& guest,
                     const std::string& modules) {
  std::map<std::string, std::string> found;
  if (!modules.empty()) {
    open_folder(modules);  // for its error
    for (const auto& entry : std::filesystem::recursive_directory_iterator(modules)) {
      const std::string name = entry.path().filename();
      if (const std::size_t end = name.find(".ko"); end != std::string::npos) {
        found.emplace(name.substr(0, end), entry.path());
      }
    }
  }
  ArchiveWriter initramfs(path, ArchiveWriter::Format::cpio, 0);
  initramfs.add_file("init", read_file(guest, gibibyte), 0755);
  initramfs.add_folder("modules");
  for (int place = 10; const char* name : machine_modules) {
    if (const auto module = found.find(name); module != found.end()) {
      initramfs.add_file(fmt::format("modules/{}-{}", place++, name), read_module(module->second));
    }
  }
  initramfs.finish();
}

std::string stamp_of_file(const std::string& path) {
  const struct stat status = status_of(open_file(path, O_RDONLY).get(), "").value();
  return fmt::format("{} {} {} {}\n", path, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

}  // namespace

BootFiles::BootFiles(const MicroVmSettings& settings, LocalHost& host, const std::string& folder)
    : settings_(settings),
      guest_program_(host.options.guest_program),
      folder_(folder + "/boot"),
      archives_(host, folder + "/unfinished") {
  make_folders(folder_);
  for (const FolderEntry& entry : list_folder(open_folder(folder_).get())) {
    const std::string path = path_below(folder_, entry.name);
    if (Time(std::chrono::seconds(status_of(path).value().st_mtim.tv_sec)) +
            unused_boot_file_lifetime <
        now()) {
      remove_tree(path);
    }
  }
}

std::string BootFiles::make_once(const std::string& name,
                                 const std::function<void(const std::string& path)>& make) {
  std::string path = path_below(folder_, name);
  const auto note_use = [&] { return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; };
  if (note_use()) {
    return path;
  }
  const std::scoped_lock one_at_a_time(mutex_);
  if (!note_use()) {
    const std::string unfinished = path + ".new";
    make(unfinished);
    const Descriptor file = open_file(unfinished, O_RDONLY);
    check_call(fchmod(file.get(), 0644), "open up", unfinished);
    check_call(fsync(file.get()), "sync", unfinished);
    check_call(std::rename(unfinished.c_str(), path.c_str()), "move", unfinished);
  }
  return path;
}

BootFiles::Kernel BootFiles::kernel() {
  const std::string hash =
      sha256(stamp_of_file(settings_.kernel) + stamp_of_file(guest_program_) + settings_.modules);
  const std::string name = hash.substr(hash.find(':') + 1, 40);
  return {make_once("kernel-" + name,
                    [&](const std::string& path) {
                      write_file(path, read_file(settings_.kernel, gibibyte));
                    }),
          make_once("initramfs-" + name, [&](const std::string& path) {
            write_initramfs(path, guest_program_, settings_.modules);
          })};
}

std::string BootFiles::system_disk(const SystemImage& system) {
  return make_once(std::string(disk_prefix) + archives_.name_of_archive(system),
                   [&](const std::string& path) {
                     archives_.make(system, SystemFormat::squashfs, [&](const std::string& made) {
                       // A copy, so that it is the daemon's own whatever the helper has left under
                       // that name.
                       const Descriptor copy = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
                       read_blocks(open_file(made, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get(),
                                   [&](std::string_view block) { write_all(copy.get(), block); });
                     });
                   });
}

std::vector<std::string> BootFiles::system_disks(bool remove) const {
  std::vector<std::string> names;
  for (FolderEntry& entry : list_folder(open_folder(folder_).get())) {
    if (entry.name.starts_with(disk_prefix) &&
        !(remove && unlink(path_below(folder_, entry.name).c_str()) == 0)) {
      names.push_back(std::move(entry.name));
    }
  }
  return names;
}

}  // namespace provost
