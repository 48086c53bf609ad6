#include "control/packages/package_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <openssl/evp.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/ids.h"

namespace provost {

IncomingPackage::IncomingPackage(std::string path)
    : path_(std::move(path)), file_(open_file(path_, O_RDWR | O_CREAT | O_EXCL)) {
  for (const auto& [name, algorithm] :
       {std::pair{"sha1", EVP_sha1()}, {"sha256", EVP_sha256()}, {"sha512", EVP_sha512()}}) {
    const auto& hasher = hashers_[name] = {EVP_MD_CTX_new(), EVP_MD_CTX_free};
    if (!hasher || EVP_DigestInit_ex(hasher.get(), algorithm, nullptr) != 1) {
      throw Error(std::string("OpenSSL cannot compute ") + name);
    }
  }
}

IncomingPackage::~IncomingPackage() {
  unlink(path_.c_str());
}

void IncomingPackage::write(std::string_view bytes) {
  size_ += bytes.size();
  if (size_ > largest_package) {
    throw Error(ErrorKind::too_large, "it is larger than " + format_size(largest_package));
  }
  write_all(file_.get(), bytes);
  for (const auto& [name, hasher] : hashers_) {
    EVP_DigestUpdate(hasher.get(), bytes.data(), bytes.size());
  }
}

const PackageDigests& IncomingPackage::finish() {
  for (const auto& [name, hasher] : hashers_) {
    std::string digest(EVP_MD_CTX_get_size(hasher.get()), '\0');
    EVP_DigestFinal_ex(hasher.get(), writable_bytes(digest), nullptr);
    digests_[name] = to_hex(digest);
  }
  return digests_;
}

IncomingPackage PackageCache::begin() {
  const std::scoped_lock lock(mutex_);
  if (!size_) {
    remove_tree(folder_ + "/incoming");
  }
  make_folders(folder_ + "/incoming");
  make_folders(folder_ + "/sha256");
  if (!size_) {
    shrink_to(UINT64_MAX);
  }
  return IncomingPackage(folder_ + "/incoming/" + to_hex(random_bytes(12)));
}

// It is not synced, since open() notices what a crash has damaged.
Descriptor PackageCache::keep(IncomingPackage& finished, std::uint64_t capacity) {
  const std::string path = folder_ + "/sha256/" + finished.digests_.at("sha256");
  const std::scoped_lock lock(mutex_);
  check_call(rename(finished.path_.c_str(), path.c_str()), "keep", path);
  size_ = size_.value_or(0) + finished.size_;
  if (size_ > capacity) {
    shrink_to(capacity / 10 * 9);
  }
  return std::move(finished.file_);
}

bool PackageCache::has(const std::string& sha256_hex) const {
  return status_of(folder_ + "/sha256/" + sha256_hex).has_value();
}

Descriptor PackageCache::open(const std::string& sha256_hex) const {
  Descriptor file(::open((folder_ + "/sha256/" + sha256_hex).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    return file;
  }
  Sha256 hash;
  read_blocks(file.get(), [&](std::string_view block) { hash.update(block); });
  futimens(file.get(), nullptr);
  return to_hex(hash.raw_digest()) == sha256_hex ? std::move(file) : Descriptor();
}

void PackageCache::shrink_to(std::uint64_t size) {
  const Descriptor folder = open_folder(folder_ + "/sha256");
  std::vector<std::tuple<std::int64_t, std::int64_t, std::uint64_t, std::string>> files;
  std::uint64_t total = 0;
  for (FolderEntry& entry : list_folder(folder.get())) {
    if (const std::optional<struct stat> status = status_of(folder.get(), entry.name)) {
      files.emplace_back(status->st_mtim.tv_sec, status->st_mtim.tv_nsec, status->st_size,
                         std::move(entry.name));
      total += status->st_size;
    }
  }
  std::ranges::sort(files);
  for (const auto& [seconds, nanoseconds, bytes, name] : files) {
    if (total > size && unlinkat(folder.get(), name.c_str(), 0) == 0) {
      total -= bytes;
    }
  }
  size_ = total;
}

}  // namespace provost
