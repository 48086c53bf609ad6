// The files of packages, each under the SHA-256 that the daemon has computed of it. Nobody can
// choose a file's name, so all tenants can share them. Safe to use from many threads.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "control/packages/package_settings.h"

struct evp_md_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's name

namespace provost {

inline constexpr std::uint64_t largest_package = 4 * gibibyte;

// A file on its way in. Unless it is kept, nothing is left of it.
class IncomingPackage {
 public:
  IncomingPackage(const IncomingPackage&) = delete;
  IncomingPackage& operator=(const IncomingPackage&) = delete;
  ~IncomingPackage();

  // Throws `too_large` beyond `largest_package`.
  void write(std::string_view bytes);
  // Call it once, after the last bytes.
  const PackageDigests& finish();

 private:
  friend class PackageCache;
  explicit IncomingPackage(std::string path);

  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::map<std::string, std::shared_ptr<evp_md_ctx_st>> hashers_;
  PackageDigests digests_;
};

class PackageCache {
 public:
  // It touches the folder only when it is first used.
  explicit PackageCache(std::string folder) : folder_(std::move(folder)) {}

  IncomingPackage begin();
  // Returns it for reading. Makes room by removing those that were used longest ago.
  Descriptor keep(IncomingPackage& finished, std::uint64_t capacity);
  bool has(const std::string& sha256_hex) const;
  // Empty if it is not there, or no longer has that hash.
  Descriptor open(const std::string& sha256_hex) const;

 private:
  void shrink_to(std::uint64_t size);

  std::string folder_;
  std::mutex mutex_;
  std::optional<std::uint64_t> size_;
};

}  // namespace provost
