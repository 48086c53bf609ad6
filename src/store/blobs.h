// Bytes stored under their hash. A blob is first a spool file that grows, and is durable once
// committed. Memory use does not depend on its size.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/time.h"
#include "contract/scan_findings.h"

namespace provost {

struct Blob {
  static constexpr std::size_t first_bytes_kept = 512;

  std::string content_hash;
  std::uint64_t size = 0;
  std::string first_bytes;  // enough to tell the format

  // What a scan found, if there was one.
  bool scanned = false;
  std::vector<std::string> secrets_found;
  ScanFindings findings;
  bool withholds_token_shapes = false;
  std::optional<std::string> sealed_hash;  // what is stored in place of these bytes
};

struct BlobFile {
  std::string name;  // its content hash, or its spool name
  std::uint64_t size = 0;
  Time touched_at;  // when it was last written or committed, or later
};

// One thread writes. Dropping it uncommitted removes the spool file, unless the caller named that
// file or a commit failed.
class BlobWriter {
 public:
  virtual ~BlobWriter() = default;

  // If this throws, none of `bytes` was added.
  virtual void write(std::string_view bytes) = 0;

  // Others may read the first size() bytes with read_at, also after the commit.
  virtual int descriptor() const = 0;
  virtual std::uint64_t size() const = 0;

  // What commit() would give now.
  virtual Blob so_far() const = 0;
  // As after a commit that failed.
  virtual void keep_spool_file() = 0;

  // If this throws, the spool file is still there and the call may be repeated.
  virtual Blob commit() = 0;
};

// Safe to use from many threads.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  virtual std::unique_ptr<BlobWriter> create() = 0;
  // `spool_name` is a plain file name that is not in use.
  virtual std::unique_ptr<BlobWriter> create(const std::string& spool_name) = 0;

  // Goes on with a spool file that nobody is writing, cut to `at_most` bytes. Null if there is
  // none.
  virtual std::unique_ptr<BlobWriter> reopen(const std::string& spool_name,
                                             std::uint64_t at_most = UINT64_MAX) = 0;

  // For recovery: the spool files that exist, and the two things to do with one that nobody is
  // writing. adopt() gives nothing if there is no such file.
  virtual std::vector<std::string> spool_names() const = 0;
  virtual std::optional<Blob> adopt(const std::string& spool_name) = 0;
  virtual void discard(const std::string& spool_name) = 0;

  // Both throw if the blob is missing. open_checked() first reads all of it, and throws if it no
  // longer has this hash.
  virtual Descriptor open(const std::string& content_hash) const = 0;
  virtual Descriptor open_checked(const std::string& content_hash) const = 0;

  virtual std::vector<BlobFile> list() const = 0;
  virtual std::vector<BlobFile> list_spool() const = 0;
  // False, and it stays, if the same bytes were committed again since it was listed.
  virtual bool remove(const BlobFile& listed) = 0;
};

// Makes both folders, which must be on one file system.
std::unique_ptr<BlobStore> open_disk_blobs(const std::string& blobs_folder,
                                           const std::string& spool_folder);

}  // namespace provost
