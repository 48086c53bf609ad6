// The layers of captured bases and snapshots: making one on top of the latest from the same source,
// and removing those that nothing leads to. Safe to use from many threads.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "execution/providers/local/layer_writer.h"
#include "execution/providers/local/store_folder.h"

namespace provost {

class LayerStore {
 public:
  using RemoveFolder = std::function<void(const std::string&)>;

  // A layer in the making. It waits for any other from its source, and while it lasts neither it
  // nor the source's latest stack is removed. Dropped without a commit, it leaves nothing.
  class Draft {
   public:
    Draft(LayerStore& store, std::string source);
    // Of a layer that another store has under this id, and this one may have already.
    struct Copy {
      std::string id;
    };
    Draft(LayerStore& store, const Copy& copy);
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    // The newest stack from this source that is still kept, top first.
    const std::vector<std::string>& latest() const { return latest_; }
    std::string folder() const { return store_.folder_.layer(id_); }

    bool is_committed() const { return is_committed_; }
    // Returns its id.
    std::string commit(std::vector<std::string> below, LayerSize size);

   private:
    Draft(LayerStore& store, std::string source, std::string id);

    LayerStore& store_;
    std::string source_;
    std::string id_;
    std::vector<std::string> tops_;  // from this source, oldest first
    std::vector<std::string> latest_;
    bool is_committed_ = false;
  };

  struct Swept {
    std::uint64_t leftovers = 0;
    std::uint64_t bytes = 0;
  };

  LayerStore(StoreFolder folder, RemoveFolder remove_folder)
      : folder_(std::move(folder)), remove_folder_(std::move(remove_folder)) {}

  // `list_tops` names the stacks that are kept. No draft begins or ends during that call.
  Swept sweep(const std::function<std::vector<std::string>()>& list_tops, bool dry_run);

  // How many layers from the top of a stack the next one should take in, so that the stack stays
  // low. Much larger layers further down are spared.
  std::size_t count_to_merge(const std::vector<std::string>& stack) const;

 private:
  std::vector<std::string> tops_from(const std::string& source) const;
  void forget_spent_sources() const;

  StoreFolder folder_;
  RemoveFolder remove_folder_;
  std::mutex sweep_mutex_;
  std::mutex mutex_;
  std::condition_variable source_freed_;
  std::set<std::string> busy_sources_;
  std::multiset<std::string> pinned_;
};

}  // namespace provost
