// Blobs as files named for their hash.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "store/blob_names.h"
#include "store/blobs.h"

namespace provost {
namespace {

constexpr std::uint64_t writeback_step = 16 * mebibyte;

std::string blob_path(const std::string& folder, std::string_view content_hash) {
  return folder + "/" + blob_name(content_hash);
}

// Works out a Blob from its bytes as they pass.
class Tally {
 public:
  void add(std::string_view bytes) {
    hash_.update(bytes);
    size_ += bytes.size();
    first_bytes_ += bytes.substr(0, Blob::first_bytes_kept - first_bytes_.size());
  }

  std::uint64_t size() const { return size_; }
  Blob blob() const { return {hash_.hash(), size_, first_bytes_}; }

 private:
  Sha256 hash_;
  std::uint64_t size_ = 0;
  std::string first_bytes_;
};

Blob measure(int file) {
  Tally tally;
  read_blocks(file, [&](std::string_view bytes) { tally.add(bytes); });
  return tally.blob();
}

Time change_time(const struct stat& status) {
  return Time(std::chrono::seconds(status.st_ctim.tv_sec) +
              std::chrono::microseconds(status.st_ctim.tv_nsec / 1000));
}

std::vector<BlobFile> list_files(const std::string& path) {
  const Descriptor folder = open_folder(path);
  std::vector<BlobFile> files;
  for (FolderEntry& entry : list_folder(folder.get())) {
    if (const auto status = status_of(folder.get(), entry.name)) {
      files.push_back({std::move(entry.name), static_cast<std::uint64_t>(status->st_size),
                       change_time(*status)});
    }
  }
  return files;
}

struct BlobsFolder {
  std::string path;
  std::shared_mutex removal;  // no commit may come between a removal's look and its unlink
};

// Replaces a blob with the same hash, which also mends one that was damaged.
void move_into_place(int file, const std::string& spool_path, BlobsFolder& folder,
                     const std::string& content_hash) {
  const std::string path = blob_path(folder.path, content_hash);
  check_call(fsync(file), "sync", spool_path);
  {
    const std::shared_lock lock(folder.removal);
    check_call(std::rename(spool_path.c_str(), path.c_str()), "store", spool_path);
  }
  try {
    sync_folder(parent_of(path));
  } catch (const SystemError&) {
    // The new name may not last. It cannot go either, as others may already rely on this blob.
    check_call(link(path.c_str(), spool_path.c_str()), "restore", spool_path);
    throw;
  }
}

class DiskBlobWriter final : public BlobWriter {
 public:
  DiskBlobWriter(std::shared_ptr<BlobsFolder> blobs_folder, std::string spool_path, bool keep_spool)
      : blobs_folder_(std::move(blobs_folder)),
        spool_path_(std::move(spool_path)),
        file_(open_file(spool_path_, O_RDWR | O_CREAT | O_EXCL | O_APPEND)),
        keep_spool_(keep_spool) {}
  DiskBlobWriter(std::shared_ptr<BlobsFolder> blobs_folder, std::string spool_path,
                 Descriptor begun)
      : blobs_folder_(std::move(blobs_folder)),
        spool_path_(std::move(spool_path)),
        file_(std::move(begun)),
        keep_spool_(true) {
    read_blocks(file_.get(), [&](std::string_view bytes) { tally_.add(bytes); });
  }
  DiskBlobWriter(const DiskBlobWriter&) = delete;
  DiskBlobWriter& operator=(const DiskBlobWriter&) = delete;

  ~DiskBlobWriter() override {
    if (!keep_spool_) {
      unlink(spool_path_.c_str());
    }
  }

  void write(std::string_view bytes) override {
    if (committed_) {
      throw Error("cannot add to a blob after its commit");
    }
    try {
      write_all(file_.get(), bytes);
    } catch (const SystemError& error) {
      check_call(ftruncate(file_.get(), static_cast<off_t>(size())), "shorten", spool_path_);
      throw SystemError(error.code(), "write", spool_path_);
    }
    tally_.add(bytes);
    start_writeback();
  }

  int descriptor() const override { return file_.get(); }
  std::uint64_t size() const override { return tally_.size(); }
  Blob so_far() const override { return tally_.blob(); }
  void keep_spool_file() override { keep_spool_ = true; }

  Blob commit() override {
    Blob blob = tally_.blob();
    if (!committed_) {
      keep_spool_ = true;
      move_into_place(file_.get(), spool_path_, *blobs_folder_, blob.content_hash);
      committed_ = true;
    }
    return blob;
  }

 private:
  // So that the commit of a large blob has little left to wait for. Its fsync reports any error.
  void start_writeback() {
    if (size() - written_back_ >= writeback_step) {
      sync_file_range(file_.get(), static_cast<off_t>(written_back_), 0, SYNC_FILE_RANGE_WRITE);
      written_back_ = size();
    }
  }

  std::shared_ptr<BlobsFolder> blobs_folder_;
  std::string spool_path_;
  Descriptor file_;
  Tally tally_;
  std::uint64_t written_back_ = 0;
  bool keep_spool_;
  bool committed_ = false;
};

class DiskBlobs final : public BlobStore {
 public:
  DiskBlobs(std::string blobs_folder, std::string spool_folder)
      : spool_folder_(std::move(spool_folder)) {
    blobs_folder_->path = std::move(blobs_folder);
    make_folders(spool_folder_);
    if (!status_of(blobs_folder_->path)) {
      make_folders(blobs_folder_->path);
      sync_folder(parent_of(blobs_folder_->path));
    }
  }

  std::unique_ptr<BlobWriter> create() override {
    return std::make_unique<DiskBlobWriter>(blobs_folder_, spool_path(new_id("blob")), false);
  }

  std::unique_ptr<BlobWriter> create(const std::string& spool_name) override {
    return std::make_unique<DiskBlobWriter>(blobs_folder_, spool_path(spool_name), true);
  }

  std::unique_ptr<BlobWriter> reopen(const std::string& spool_name,
                                     std::uint64_t at_most) override {
    const std::string path = spool_path(spool_name);
    const auto status = status_of(path);
    if (!status) {
      return nullptr;
    }
    Descriptor file = open_file(path, O_RDWR | O_APPEND | O_NOFOLLOW);
    if (std::cmp_greater(status->st_size, at_most)) {
      check_call(ftruncate(file.get(), static_cast<off_t>(at_most)), "shorten", path);
    }
    return std::make_unique<DiskBlobWriter>(blobs_folder_, path, std::move(file));
  }

  std::vector<std::string> spool_names() const override {
    std::vector<std::string> spooled;
    for (FolderEntry& entry : list_folder(open_folder(spool_folder_).get())) {
      spooled.push_back(std::move(entry.name));
    }
    return spooled;
  }

  std::optional<Blob> adopt(const std::string& spool_name) override {
    const std::string path = spool_path(spool_name);
    if (!status_of(path)) {
      return std::nullopt;
    }
    const Descriptor file = open_file(path, O_RDONLY | O_NOFOLLOW);
    Blob blob = measure(file.get());
    move_into_place(file.get(), path, *blobs_folder_, blob.content_hash);
    return blob;
  }

  void discard(const std::string& spool_name) override { remove_tree(spool_path(spool_name)); }

  Descriptor open(const std::string& content_hash) const override {
    return open_file(blob_path(blobs_folder_->path, content_hash), O_RDONLY);
  }

  Descriptor open_checked(const std::string& content_hash) const override {
    Descriptor file = open(content_hash);
    const std::string found = measure(file.get()).content_hash;
    if (found != content_hash) {
      throw Error("the stored content " + content_hash + " was altered: its hash is now " + found);
    }
    check_call(lseek(file.get(), 0, SEEK_SET), "rewind", content_hash);
    return file;
  }

  std::vector<BlobFile> list() const override {
    std::vector<BlobFile> files;
    for (const BlobFile& file : list_files(blobs_folder_->path)) {
      if (std::optional<std::string> hash = content_hash_of_blob(file.name)) {
        files.push_back({std::move(*hash), file.size, file.touched_at});
      }
    }
    return files;
  }

  std::vector<BlobFile> list_spool() const override { return list_files(spool_folder_); }

  bool remove(const BlobFile& listed) override {
    const std::string path = blob_path(blobs_folder_->path, listed.name);
    // Its blocks are freed when this closes, after commits may go on.
    const Descriptor file(::open(path.c_str(), O_PATH | O_CLOEXEC));
    const std::scoped_lock lock(blobs_folder_->removal);
    const auto status = status_of(path);
    if (!status || change_time(*status) != listed.touched_at) {
      return false;
    }
    check_call(unlink(path.c_str()), "remove", path);
    return true;
  }

 private:
  std::string spool_path(const std::string& name) const {
    if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos) {
      throw Error("`" + printable(name) + "` cannot name a spool file");
    }
    return spool_folder_ + "/" + name;
  }

  std::shared_ptr<BlobsFolder> blobs_folder_ = std::make_shared<BlobsFolder>();
  std::string spool_folder_;
};

}  // namespace

std::unique_ptr<BlobStore> open_disk_blobs(const std::string& blobs_folder,
                                           const std::string& spool_folder) {
  return std::make_unique<DiskBlobs>(blobs_folder, spool_folder);
}

}  // namespace provost
