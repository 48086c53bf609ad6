#include "execution/providers/remote/system_archive.h"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <set>

#include <fmt/format.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/program_output.h"
#include "base/text.h"
#include "contract/remote_guest.h"
#include "execution/providers/local/containment/accounts.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/image_folder.h"
#include "execution/providers/local/image_view.h"
#include "execution/providers/remote/archive_writer.h"

namespace provost {
namespace {

// In the helper's sandbox.
constexpr const char* flattened_view = "/system";
constexpr const char* flattened_guest = "/guest";
constexpr const char* flattened_folder = "/made";

class Flattener {
 public:
  explicit Flattener(const std::string& file)
      : archive_(file, ArchiveWriter::Format::tar, remote_uid) {
    for (const auto& [name, content] : network_files) {
      own_files_[path_below("etc", name)] = content;
    }
    own_files_["etc/ssh/ssh_config.d/provost.conf"] = ssh_settings();
    add_account("etc/passwd",
                fmt::format("agent:x:{0}:{0}::{1}:/bin/sh\n", remote_uid, remote_home));
    add_account("etc/group", fmt::format("agent:x:{}:\n", remote_uid));
    for (const std::string_view folder : remote_writable_folders) {
      emptied_.emplace(folder.substr(1));
    }
  }

  void run() {
    while (!pending_.empty()) {
      const std::string path = std::move(pending_.back());
      pending_.pop_back();
      const Descriptor folder = open_beneath(top_.get(), path, O_RDONLY | O_DIRECTORY);
      for (const FolderEntry& entry :
           list_folder(check_call(folder.get(), "read", printable(path)))) {
        copy(folder.get(), entry.name, path_below(path, entry.name));
      }
    }
    for (const std::string& path : emptied_) {
      make_way_to(path + "/");
    }
    for (const auto& [path, content] : own_files_) {
      make_way_to(path);
      archive_.add_file(path, content);
    }
    const std::string guest(remote_guest_program.substr(1));
    make_way_to(guest);
    archive_.add_file(guest, read_file(flattened_guest, gibibyte), 0555);
    archive_.finish();
  }

 private:
  // Programs such as ssh need the user to have a name. The first line with an id counts.
  void add_account(const std::string& path, const std::string& line) {
    const Descriptor file = open_beneath(top_.get(), path, O_RDONLY | O_NONBLOCK);
    const auto status = file ? status_of(file.get(), "") : std::nullopt;
    own_files_[path] =
        line +
        (status && S_ISREG(status->st_mode) ? read_at(file.get(), 0, longest_account_file) : "");
  }

  // What is on the way to Provost's own must be a folder.
  bool is_in_the_way(const std::string& path) const {
    const auto lies_below = [&](const std::string& own) { return is_within(own, path); };
    return std::ranges::any_of(emptied_, lies_below) ||
           std::ranges::any_of(own_files_, [&](const auto& own) { return lies_below(own.first); });
  }

  void copy(int folder, const std::string& name, const std::string& path) {
    const struct stat status = status_of(folder, name).value();
    if (emptied_.contains(path) || own_files_.contains(path) ||
        (!S_ISDIR(status.st_mode) && is_in_the_way(path))) {
      return;
    }
    ArchiveWriter::Entry entry{path, status.st_mode & (S_IFMT | 0777), 0, status.st_mtim.tv_sec};
    if (S_ISDIR(status.st_mode)) {
      folders_.insert(path);
      pending_.push_back(path);
      archive_.begin(entry);
    } else if (S_ISLNK(status.st_mode)) {
      entry.symlink = read_link(folder, name);
      archive_.begin(entry);
    } else if (S_ISREG(status.st_mode)) {
      if (status.st_nlink > 1) {
        const auto [first, is_new] = linked_.try_emplace({status.st_dev, status.st_ino}, path);
        entry.hard_link = is_new ? "" : first->second;
      }
      entry.size = entry.hard_link.empty() ? status.st_size : 0;
      archive_.begin(entry);
      if (entry.size > 0) {
        const Descriptor file = open_beneath(folder, name, O_RDONLY);
        read_blocks(check_call(file.get(), "read", printable(path)),
                    [&](std::string_view block) { archive_.write(block); });
      }
    }
  }

  void make_way_to(const std::string& path) {
    for (std::size_t end = path.find('/'); end != std::string::npos;
         end = path.find('/', end + 1)) {
      if (folders_.insert(path.substr(0, end)).second) {
        archive_.add_folder(path.substr(0, end));
      }
    }
  }

  ArchiveWriter archive_;
  Descriptor top_ = open_folder(flattened_view);
  std::map<std::string, std::string> own_files_;
  std::set<std::string> emptied_{"proc", "sys", "dev", ".provost"};
  std::vector<std::string> pending_{""};
  std::set<std::string> folders_;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
};

}  // namespace

SystemArchives::SystemArchives(LocalHost& host, std::string scratch)
    : host_(host),
      scratch_(std::move(scratch)),
      guest_hash_(sha256(read_file(host.options.guest_program, gibibyte))) {
  remove_sandbox_files(host_, scratch_);
}

std::string SystemArchives::name_of_archive(const SystemImage& system) const {
  const std::string hash = sha256(guest_hash_ + join(system.layers, ""));
  return hash.substr(hash.find(':') + 1, 40);
}

void SystemArchives::make(const SystemImage& system, SystemFormat format,
                          const std::function<void(const std::string& path)>& use) const {
  const std::string folder = path_below(scratch_, new_id("system"));
  try {
    make_helper_folder(host_, folder);
    HelperJob job{.arguments = {"flatten", format == SystemFormat::tar ? "tar" : "squashfs"},
                  .folders = {{folder, flattened_folder, true},
                              {host_.options.guest_program, flattened_guest}}};
    std::vector<std::string> lower;
    for (const std::string& layer : ImageView(ImageFolder(host_).layers(system.layers)).layers()) {
      job.folders.push_back(
          {layer + "/files", lower.emplace_back(fmt::format("/l/{}", lower.size()))});
    }
    job.lay_out = [&](Layout& layout) { layout.add_read_only_overlay(flattened_view, lower); };
    run_helper(host_, job);
    use(folder + "/system");
  } catch (const std::exception&) {
    remove_sandbox_files(host_, folder);
    throw;
  }
  remove_sandbox_files(host_, folder);
}

int flatten_main(std::string_view format) {
  check_call(chdir(flattened_folder), "enter", flattened_folder);
  Flattener(format == "tar" ? "system" : "system.tar").run();
  if (format == "tar") {
    return 0;
  }
  const ProgramOutput made =
      output_of({"/bin/sh", "-c",
                 "mksquashfs - system -tar -quiet -no-progress -comp zstd -Xcompression-level 1 "
                 "-mem 256M -root-mode 755 <system.tar && chmod 644 system"});
  if (!made.succeeded) {
    throw Error("cannot make the system's disk, which needs squashfs-tools: " +
                printable(trim(made.text)));
  }
  return 0;
}

}  // namespace provost
