#include "harness/transfer_count.h"

#include <cstring>

#include "base/error.h"
#include "base/log.h"

namespace provost {
namespace {

// The file is a row of counts, of which the last holds. It starts anew at this size.
constexpr std::uint64_t longest_row = 512 * sizeof(std::uint64_t);

}  // namespace

std::shared_ptr<std::atomic<std::uint64_t>> TransferCount::counter() {
  const std::scoped_lock lock(mutex_);
  if (!count_) {
    const std::unique_ptr<BlobWriter> file = blobs_.reopen(spool_name_);
    if (file && file->size() >= sizeof saved_) {
      const std::string last =
          read_at(file->descriptor(), file->size() - sizeof saved_, sizeof saved_);
      std::memcpy(&saved_, last.data(), last.size());
    }
    count_ = std::make_shared<std::atomic<std::uint64_t>>(saved_);
  }
  return count_;
}

void TransferCount::save() {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t count = count_ ? count_->load() : saved_;
  if (count == saved_) {
    return;
  }
  try {
    std::unique_ptr<BlobWriter> file = blobs_.reopen(spool_name_);
    if (!file) {
      file = blobs_.create(spool_name_);
    } else if (file->size() >= longest_row) {
      file = blobs_.reopen(spool_name_, 0);
    }
    file->write({reinterpret_cast<const char*>(&count), sizeof count});
    saved_ = count;
  } catch (const Error& error) {
    log_line("cannot save " + spool_name_ + ": " + error.what());
  }
}

void TransferCount::forget() {
  const std::scoped_lock lock(mutex_);
  blobs_.discard(spool_name_);
}

}  // namespace provost
