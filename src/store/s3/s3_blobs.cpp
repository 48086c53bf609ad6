#include "store/s3/s3_blobs.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "store/blob_names.h"
#include "store/s3/bucket.h"

namespace provost {
namespace {

constexpr std::string_view blob_key_start = "blobs/";
// S3 refuses requests from a clock that differs more. An object must never seem older than it is.
constexpr std::chrono::minutes largest_clock_difference(15);
constexpr std::uint64_t least_size_on_disk = 4 * kibibyte;

std::string key_of(const std::string& content_hash) {
  return std::string(blob_key_start) + blob_name(content_hash);
}

// What the store shares with its writers.
class CachedBucket {
 public:
  CachedBucket(const S3Settings& settings, const S3BlobOptions& options)
      : bucket(settings, options.patience),
        disk(open_disk_blobs(options.cache_folder, options.spool_folder)),
        cache_folder(options.cache_folder),
        watch(options.removals),
        cache_size_(settings.cache_size) {
    trim_cache();
  }

  // It leaves the spool only once S3 has it.
  Blob commit(BlobWriter& spooled) {
    Blob blob = spooled.so_far();
    const std::shared_lock no_removal(removal_of(blob.content_hash));
    try {
      bucket.put_file(key_of(blob.content_hash), spooled.descriptor(), blob.size);
      if (watch != nullptr && watch->may_have_taken(blob.content_hash)) {
        bucket.put_file(key_of(blob.content_hash), spooled.descriptor(), blob.size);
      }
    } catch (const std::exception&) {
      spooled.keep_spool_file();
      throw;
    }
    spooled.commit();
    note_cached(blob.size);
    return blob;
  }

  Descriptor fetch(const std::string& content_hash) {
    std::unique_ptr<BlobWriter> copy;
    const bool is_there = bucket.get(key_of(content_hash), [&] {
      copy = disk->create();
      return [&](std::string_view bytes) { copy->write(bytes); };
    });
    if (!is_there) {
      throw SystemError(ENOENT, "find", bucket.name() + key_of(content_hash));
    }
    if (const std::string found = copy->so_far().content_hash; found != content_hash) {
      throw Error("the stored content " + content_hash + " was altered: its hash is now " + found);
    }
    Descriptor file;
    {
      const std::shared_lock no_trimming(trimming_);
      file = disk->open(copy->commit().content_hash);
    }
    note_cached(copy->size());
    return file;
  }

  // No commit may come between a removal's look and its request.
  std::shared_mutex& removal_of(const std::string& content_hash) {
    return removals_[std::hash<std::string>()(content_hash) % removals_.size()];
  }

  Bucket bucket;
  const std::unique_ptr<BlobStore> disk;
  const std::string cache_folder;
  RemovalWatch* const watch;

 private:
  void note_cached(std::uint64_t size) {
    cached_ += std::max(size, least_size_on_disk);
    try {
      if (cached_ > cache_size_) {
        trim_cache();
      }
    } catch (const Error& error) {
      log_line(std::string("cannot trim the cache of blobs: ") + error.what());
    }
  }

  // Down to three quarters, so that the folder is seldom read. Whoever has a file open keeps it.
  void trim_cache() {
    const std::scoped_lock lock(trimming_);
    std::vector<BlobFile> files = disk->list();
    std::ranges::sort(files, std::greater(), &BlobFile::touched_at);
    std::uint64_t kept = 0;
    for (const BlobFile& file : files) {
      const std::uint64_t size = std::max(file.size, least_size_on_disk);
      if (kept + size <= cache_size_ / 4 * 3 || !disk->remove(file)) {
        kept += size;
      }
    }
    cached_ = kept;
  }

  const std::uint64_t cache_size_;
  std::atomic<std::uint64_t> cached_ = 0;
  std::shared_mutex trimming_;
  std::array<std::shared_mutex, 256> removals_;
};

class S3BlobWriter final : public BlobWriter {
 public:
  S3BlobWriter(std::shared_ptr<CachedBucket> store, std::unique_ptr<BlobWriter> spooled)
      : store_(std::move(store)), spooled_(std::move(spooled)) {}

  void write(std::string_view bytes) override { spooled_->write(bytes); }
  int descriptor() const override { return spooled_->descriptor(); }
  std::uint64_t size() const override { return spooled_->size(); }
  Blob so_far() const override { return spooled_->so_far(); }
  void keep_spool_file() override { spooled_->keep_spool_file(); }

  Blob commit() override {
    if (!committed_) {
      committed_ = store_->commit(*spooled_);
    }
    return *committed_;
  }

 private:
  std::shared_ptr<CachedBucket> store_;
  std::unique_ptr<BlobWriter> spooled_;
  std::optional<Blob> committed_;
};

class S3Blobs final : public BlobStore {
 public:
  explicit S3Blobs(std::shared_ptr<CachedBucket> store) : store_(std::move(store)) {}

  std::unique_ptr<BlobWriter> create() override { return writer_for(disk().create()); }

  std::unique_ptr<BlobWriter> create(const std::string& spool_name) override {
    return writer_for(disk().create(spool_name));
  }

  std::unique_ptr<BlobWriter> reopen(const std::string& spool_name,
                                     std::uint64_t at_most) override {
    return writer_for(disk().reopen(spool_name, at_most));
  }

  std::vector<std::string> spool_names() const override { return disk().spool_names(); }
  std::vector<BlobFile> list_spool() const override { return disk().list_spool(); }
  void discard(const std::string& spool_name) override { disk().discard(spool_name); }

  std::optional<Blob> adopt(const std::string& spool_name) override {
    const std::unique_ptr<BlobWriter> spooled = disk().reopen(spool_name);
    return spooled ? std::optional(store_->commit(*spooled)) : std::nullopt;
  }

  Descriptor open(const std::string& content_hash) const override {
    return cached_or_fetched(&BlobStore::open, content_hash);
  }

  Descriptor open_checked(const std::string& content_hash) const override {
    return cached_or_fetched(&BlobStore::open_checked, content_hash);
  }

  std::vector<BlobFile> list() const override { return list_from(std::string(blob_key_start)); }

  bool remove(const BlobFile& listed) override {
    const std::scoped_lock lock(store_->removal_of(listed.name));
    if (store_->watch == nullptr) {
      return remove_if_untouched(listed);
    }
    bool is_removed = false;
    store_->watch->announce(listed.name, [&] { is_removed = remove_if_untouched(listed); });
    return is_removed;
  }

 private:
  bool remove_if_untouched(const BlobFile& listed) {
    const std::string key = key_of(listed.name);
    const std::vector<BlobFile> present = list_from(key);
    if (present.empty() || present.front().touched_at != listed.touched_at) {
      return false;
    }
    // The copy goes first, or a failure would leave one that no later collection knows.
    remove_tree(path_below(store_->cache_folder, blob_name(listed.name)));
    store_->bucket.remove(key);
    return true;
  }

  BlobStore& disk() const { return *store_->disk; }

  std::unique_ptr<BlobWriter> writer_for(std::unique_ptr<BlobWriter> spooled) const {
    return spooled ? std::make_unique<S3BlobWriter>(store_, std::move(spooled)) : nullptr;
  }

  // A copy that is missing or damaged is fetched anew.
  Descriptor cached_or_fetched(Descriptor (BlobStore::*open_copy)(const std::string&) const,
                               const std::string& content_hash) const {
    try {
      return (disk().*open_copy)(content_hash);
    } catch (const Error&) {
      return store_->fetch(content_hash);
    }
  }

  std::vector<BlobFile> list_from(const std::string& key_start) const {
    std::vector<BlobFile> files;
    for (S3Object& object : store_->bucket.list(key_start)) {
      object.key.erase(0, blob_key_start.size());
      if (std::optional<std::string> hash = content_hash_of_blob(object.key)) {
        files.push_back(
            {std::move(*hash), object.size, object.written_at + largest_clock_difference});
      }
    }
    return files;
  }

  std::shared_ptr<CachedBucket> store_;
};

}  // namespace

std::unique_ptr<BlobStore> open_s3_blobs(const S3Settings& settings, const S3BlobOptions& options) {
  // Without patience, so that a mistake in the settings is told at once.
  Bucket bucket(settings, Duration());
  const std::string key = "owner";
  std::optional<std::string> owner = bucket.get_text(key);
  if (!owner && options.may_be_new) {
    bucket.put_if_absent(key, options.owner);
    owner = bucket.get_text(key);
  }
  if (!owner) {
    throw Error(ErrorKind::conflict,
                bucket.name() +
                    " is not where this home's blobs are; correct `store.s3`, or to go "
                    "on without them, put an object `owner` there with the text " +
                    options.owner);
  }
  // A collection removes the blobs that its records do not name.
  if (trim(*owner) != options.owner) {
    throw Error(ErrorKind::conflict,
                bucket.name() +
                    " has the blobs of other records than this home's; choose another "
                    "`prefix`, or the database that goes with it");
  }
  return std::make_unique<S3Blobs>(std::make_shared<CachedBucket>(settings, options));
}

}  // namespace provost
