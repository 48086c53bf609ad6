// The bytes that a living environment has moved under its limit on bytes, kept for a later daemon
// too. Safe to use from many threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "store/blobs.h"

namespace provost {

class TransferCount {
 public:
  TransferCount(BlobStore& blobs, const std::string& environment_id)
      : blobs_(blobs), spool_name_(environment_id + ".transfer") {}

  // For the gateway to add to. It starts at what was last saved.
  std::shared_ptr<std::atomic<std::uint64_t>> counter();

  // Does nothing unless the count has changed. A failure is logged.
  void save();
  void forget();

 private:
  BlobStore& blobs_;
  std::string spool_name_;
  std::mutex mutex_;
  std::shared_ptr<std::atomic<std::uint64_t>> count_;
  std::uint64_t saved_ = 0;
};

}  // namespace provost
