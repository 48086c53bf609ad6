#include "execution/providers/local/image_folder.h"

#include <sys/file.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {

ImageFolder::ImageFolder(LocalHost& host)
    : path_(host.options.folder + "/images/" + host.ids.label()) {
  if (!status_of(path_)) {
    // A sandbox's first process passes through it, and nobody else gets past its parent.
    make_folders(path_);
    check_call(chmod(path_.c_str(), 0711), "open up", path_);
    sync_folder(parent_of(path_));
    sync_folder(host.options.folder);
  }
}

std::string ImageFolder::name_of_layer(const std::string& key) {
  constexpr std::string_view prefix = "sha256:";
  if (!key.starts_with(prefix) || key.size() != prefix.size() + 64 ||
      key.find_first_not_of("0123456789abcdef", prefix.size()) != std::string::npos) {
    throw Error(ErrorKind::invalid, in_backticks(key) + " is no digest of the form sha256:HEX");
  }
  return key.substr(prefix.size());
}

std::vector<std::string> ImageFolder::layers(const std::vector<std::string>& keys) const {
  std::vector<std::string> folders;
  for (const std::string& key : keys) {
    folders.push_back(layer(key));
  }
  return folders;
}

void ImageFolder::hold(const std::vector<std::string>& keys,
                       const std::string& environment_folder) const {
  const Descriptor held = lock(LOCK_SH);
  for (const std::string& key : keys) {
    const std::string mark = environment_folder + "/layer-" + name_of_layer(key);
    if (!status_of(layer(key))) {
      throw Error(ErrorKind::not_found,
                  "the image's layer " + key + " is not on this host; make its template again");
    }
    if (link((layer(key) + "/size").c_str(), mark.c_str()) < 0 && errno != EEXIST) {
      throw SystemError(errno, "hold the layer", key);
    }
  }
}

bool ImageFolder::withdraw(const std::string& key, const std::string& destination) const {
  const Descriptor held = lock(LOCK_EX);
  const auto status = status_of(layer(key) + "/size");
  if (status && status->st_nlink > 1) {
    return false;
  }
  if (std::rename(layer(key).c_str(), destination.c_str()) < 0 && errno != ENOENT) {
    throw SystemError(errno, "remove the layer", key);
  }
  return true;
}

Descriptor ImageFolder::lock(int kind) const {
  Descriptor folder = open_folder(path_);
  check_call(retry_interrupted([&] { return flock(folder.get(), kind); }), "lock", path_);
  return folder;
}

}  // namespace provost
