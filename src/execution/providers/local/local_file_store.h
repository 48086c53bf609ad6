// Captured bases, snapshots, volumes and homes on this machine's disk. See store_folder.h.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>

#include "contract/file_store.h"
#include "execution/providers/local/layer_store.h"
#include "execution/providers/local/local_host.h"

namespace provost {

class LocalFileStore : public FileStore {
 public:
  explicit LocalFileStore(LocalHost& host);

  // Keeps what the spec names until release(), and makes the volumes and the home that are new.
  // Throws `not_found` for a base or a snapshot that is gone. Both are safe to repeat.
  void hold(const std::string& environment_id, const EnvironmentSpec& spec);
  void release(const std::string& environment_id);

  // Puts on the Shelf all that it lacks, such as what a lone daemon has stored.
  void shelve_all();

  std::string capture(const EnvironmentSpec& spec) override;
  std::string digest_in_place(EnvironmentSpec spec) override;
  void unpack_base(const Identity& owner, int archive, std::uint64_t most_bytes,
                   const std::function<void(const UnpackedArchive&)>& record) override;
  void remove_bases(const std::set<std::string>& digests) override;
  bool has_base(const std::string& digest) override;
  std::optional<std::string> read_base_file(const std::string& digest, const std::string& path,
                                            std::size_t longest) override;
  StoredFiles snapshot(const std::string& environment_id, const EnvironmentSpec& spec,
                       const std::string& snapshot_id) override;
  void sync(const std::string& environment_id) override;
  void remove_snapshot(const std::string& snapshot_id) override;
  void claim_home(const Identity& caller, const EnvironmentSpec& spec) override;
  std::vector<Volume> volumes(const std::string& tenant) override;
  void remove_volume(const std::string& tenant, VolumeKind kind, const std::string& name) override;
  RemovedFiles collect(const NeededFiles& needed, bool dry_run) override;

 private:
  // Both do nothing without a Shelf. fetch() leaves alone what is here, or is not there either.
  void shelve(const ShelfItem& item);
  void fetch(const ShelfItem& item);

  std::string copy_base(const EnvironmentSpec& spec);
  // A base or a snapshot between its making and the moment when a record refers to it.
  struct Use {
    std::size_t awaited_holds = 0;
    Time at;
  };

  // These need the mutex.
  std::set<std::string> held() const;
  std::vector<std::string> holders_of(const std::string& volume) const;
  bool is_in_use(const std::string& name, Time since) const;
  void make_volume(const std::string& key, VolumeKind kind) const;
  void retire_snapshot(const std::string& snapshot_id);
  std::set<std::string> collect_records(const NeededFiles& needed, bool dry_run,
                                        RemovedFiles& removed);

  // As keep_base() for one that is there already. False if it is not.
  bool renew_base(const std::string& digest);
  void keep_base(const std::string& digest, const std::string& top, const BaseShape& shape);
  // As if the records in `gone` were.
  LayerStore::Swept sweep(const std::set<std::string>& gone, bool dry_run);

  LocalHost& host_;
  StoreFolder folder_;
  LayerStore layers_;
  std::mutex trash_mutex_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::map<std::string, StoreHold> holds_;  // by environment
  std::map<std::string, Use> uses_;         // by digest or snapshot id
};

}  // namespace provost
