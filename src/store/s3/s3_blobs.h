// Blobs as objects of S3 that are named for their hash. One is there when its commit returns. Spool
// files, and a copy of the blobs that were last written or fetched, are on this machine's disk.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/blobs.h"
#include "store/settings.h"

namespace provost {

// Keeps the removal of a blob by one daemon apart from another's commit of the same bytes.
class RemovalWatch {
 public:
  virtual ~RemovalWatch() = default;

  // Around a removal's look and its request.
  virtual void announce(const std::string& content_hash, const std::function<void()>& removal) = 0;
  // After an object has been put: whether a removal may have taken it. That has ended by then.
  virtual bool may_have_taken(const std::string& content_hash) = 0;
};

struct S3BlobOptions {
  std::string owner;  // the identity of the records that name the blobs
  std::string cache_folder;
  std::string spool_folder;          // on the same file system
  Duration patience;                 // with a server that has gone away
  bool may_be_new = true;            // whether a prefix without an owner will do
  RemovalWatch* removals = nullptr;  // null: no other daemon uses the bucket
};

// Throws if the bucket cannot be reached now, or the prefix is not that owner's.
std::unique_ptr<BlobStore> open_s3_blobs(const S3Settings& settings, const S3BlobOptions& options);

}  // namespace provost
