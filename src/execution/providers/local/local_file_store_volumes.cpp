// The part of LocalFileStore that keeps volumes and lasting homes.

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/local_file_store.h"

namespace provost {
namespace {

// A run is answered before its environment is destroyed.
constexpr std::chrono::seconds longest_clean_up(2);

Time modification_time(const std::string& path) {
  const auto status = status_of(path);
  if (!status) {
    return {};
  }
  return Time(std::chrono::seconds(status->st_mtim.tv_sec) +
              std::chrono::microseconds(status->st_mtim.tv_nsec / 1000));
}

}  // namespace

std::vector<std::string> LocalFileStore::holders_of(const std::string& volume) const {
  std::vector<std::string> found;
  for (const auto& [environment_id, hold] : holds_) {
    if (std::ranges::count(hold.volumes, volume) > 0) {
      found.push_back(environment_id);
    }
  }
  return found;
}

void LocalFileStore::make_volume(const std::string& key, VolumeKind kind) const {
  const std::string folder = folder_.volume(key);
  if (status_of(folder + "/files")) {
    return;
  }
  make_folders(folder);
  make_helper_folder(host_, folder + "/new");
  check_call(chmod((folder + "/new").c_str(), kind == VolumeKind::home ? 0700 : 0755), "make",
             folder);
  check_call(std::rename((folder + "/new").c_str(), (folder + "/files").c_str()), "make", folder);
}

void LocalFileStore::claim_home(const Identity& caller, const EnvironmentSpec& spec) {
  if (spec.home.empty() || spec.origin.blank_volumes) {
    return;
  }
  const std::string key = volume_key(caller.tenant, VolumeKind::home, spec.home);
  const std::string file = folder_.volume(key) + "/subject";
  const std::scoped_lock lock(mutex_);
  const std::optional<std::string> subject = read_file_if_present(file);
  if (!subject) {
    make_volume(key, VolumeKind::home);
    replace_file_durably(file, caller.subject());
  } else if (*subject != caller.subject() && caller.role < Role::admin) {
    throw Error(ErrorKind::forbidden, "the home " + in_backticks(spec.home) +
                                          " belongs to someone else; choose another name");
  } else if (*subject != caller.subject() &&
             subject->starts_with(std::string(name_of(Role::agent)) + ":")) {
    // An agent could take a likely name, and wait for somebody to log in there.
    throw Error(ErrorKind::forbidden,
                "the home " + in_backticks(spec.home) + " belongs to " + printable(*subject) +
                    ", who could read your logins there; choose another name, or remove it with "
                    "`provost volume remove " +
                    spec.home + " --home`");
  }
}

std::vector<Volume> LocalFileStore::volumes(const std::string& tenant) {
  const std::scoped_lock lock(mutex_);
  std::vector<Volume> found;
  for (const VolumeKind kind : {VolumeKind::volume, VolumeKind::home}) {
    for (const std::string& name :
         folder_.list("volumes/" + parent_of(volume_key(tenant, kind, "any")))) {
      const std::string key = volume_key(tenant, kind, name);
      found.push_back({name, kind, read_file_if_present(folder_.volume(key) + "/subject"),
                       modification_time(folder_.volume(key)), holders_of(key)});
    }
  }
  return found;
}

void LocalFileStore::remove_volume(const std::string& tenant, VolumeKind kind,
                                   const std::string& name) {
  const std::string key = volume_key(tenant, kind, name);
  const std::string described = std::string(name_of(kind)) + " " + in_backticks(name);
  const std::string trash = folder_.path("trash/" + new_id("volume"));
  const std::scoped_lock one_removal(trash_mutex_);
  {
    std::unique_lock lock(mutex_);
    released_.wait_for(lock, longest_clean_up, [&] { return holders_of(key).empty(); });
    if (!status_of(folder_.volume(key))) {
      throw Error(ErrorKind::not_found, "there is no " + described);
    }
    if (const std::vector<std::string> holders = holders_of(key); !holders.empty()) {
      throw Error(ErrorKind::conflict, "the " + described + " is in use by " +
                                           abbreviate(join(holders, ", "), 400) +
                                           "; destroy that first");
    }
    check_call(std::rename(folder_.volume(key).c_str(), trash.c_str()), "remove", described);
  }
  sync_folder(parent_of(folder_.volume(key)));
  remove_sandbox_files(host_, trash + "/files");
  remove_tree(trash);
}

}  // namespace provost
