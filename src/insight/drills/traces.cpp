#include "insight/drills/traces.h"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"

namespace provost::drills {
namespace {

namespace fs = std::filesystem;

// Files come and go meanwhile.
void for_each_file(const std::string& folder, const std::function<void(const fs::path&)>& visit) {
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                              failure);
       !failure && entry != fs::end(entry); entry.increment(failure)) {
    std::error_code gone;
    if (entry->symlink_status(gone).type() == fs::file_type::regular) {
      visit(entry->path());
    }
  }
}

bool file_has(const std::string& path, std::string_view text) {
  try {
    return read_file(path, 256 * mebibyte).find(text) != std::string::npos;
  } catch (const SystemError&) {
    return false;
  }
}

}  // namespace

std::string make_sleep_marker() {
  std::string marker = "600.";
  for (const char byte : random_bytes(15)) {
    marker += static_cast<char>('0' + (static_cast<unsigned char>(byte) % 10));
  }
  return marker;
}

std::size_t count_processes_with(std::string_view marker) {
  const Descriptor processes = open_folder("/proc");
  return std::ranges::count_if(list_folder(processes.get()), [&](const FolderEntry& entry) {
    return entry.name.find_first_not_of("0123456789") == std::string::npos &&
           file_has("/proc/" + entry.name + "/cmdline", marker);
  });
}

bool is_stored_in(const Home& home, std::string_view text) {
  bool is_found = false;
  const auto search = [&](const fs::path& path) { is_found = is_found || file_has(path, text); };
  for (const std::string& file : {home.database() + "-wal", home.database(), home.log_file()}) {
    search(file);
  }
  for_each_file(home.spool_folder(), search);
  for_each_file(home.blobs_folder(), search);
  return is_found;
}

std::uint64_t bytes_of_environments(const Home& home) {
  std::uint64_t total = 0;
  for_each_file(home.local_provider_folder() + "/environments", [&](const fs::path& path) {
    if (const auto status = status_of(path)) {
      total += status->st_size;
    }
  });
  return total;
}

}  // namespace provost::drills
