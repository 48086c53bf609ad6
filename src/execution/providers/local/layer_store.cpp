#include "execution/providers/local/layer_store.h"

#include <algorithm>
#include <ranges>

#include "base/files.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::size_t most_tops_remembered = 64;

}  // namespace

LayerStore::Draft::Draft(LayerStore& store, std::string source)
    : Draft(store, std::move(source), new_id("layer")) {}

// A sweep that began before the layer was pinned may still be removing it.
LayerStore::Draft::Draft(LayerStore& store, const Copy& copy) : Draft(store, copy.id, copy.id) {
  const std::scoped_lock after_any_sweep(store.sweep_mutex_);
  is_committed_ = status_of(store.folder_.layer_file(id_)).has_value();
}

LayerStore::Draft::Draft(LayerStore& store, std::string source, std::string id)
    : store_(store), source_(std::move(source)), id_(std::move(id)) {
  std::unique_lock lock(store.mutex_);
  store.source_freed_.wait(lock, [&] { return !store.busy_sources_.contains(source_); });
  for (tops_ = store.tops_from(source_); !tops_.empty(); tops_.pop_back()) {
    latest_ = store.folder_.stack(tops_.back());
    if (!latest_.empty()) {
      break;
    }
  }
  store.busy_sources_.insert(source_);
  store.pinned_.insert(latest_.begin(), latest_.end());
  store.pinned_.insert(id_);
}

LayerStore::Draft::~Draft() {
  try {
    if (!is_committed_) {
      store_.remove_folder_(folder());
    }
  } catch (const std::exception& error) {
    log_line(error.what());
  }
  const std::scoped_lock lock(store_.mutex_);
  for (const std::string& id : latest_) {
    store_.pinned_.erase(store_.pinned_.find(id));
  }
  store_.pinned_.erase(store_.pinned_.find(id_));
  store_.busy_sources_.erase(source_);
  store_.source_freed_.notify_all();
}

std::string LayerStore::Draft::commit(std::vector<std::string> below, LayerSize size) {
  is_committed_ = true;
  write_record(store_.folder_.layer_file(id_),
               StoredLayer{std::move(below), size.entries, size.bytes});
  if (tops_.size() == most_tops_remembered) {
    tops_.erase(tops_.begin());
  }
  tops_.push_back(id_);
  // If this is lost, the next copy merely starts from an earlier one.
  const std::scoped_lock lock(store_.mutex_);
  write_file(store_.folder_.path("sources/" + source_), join(tops_, "\n"));
  return id_;
}

std::vector<std::string> LayerStore::tops_from(const std::string& source) const {
  return split(read_file_if_present(folder_.path("sources/" + source)).value_or(""), '\n');
}

LayerStore::Swept LayerStore::sweep(const std::function<std::vector<std::string>()>& list_tops,
                                    bool dry_run) {
  const std::scoped_lock one_sweep(sweep_mutex_);
  Swept swept;
  std::vector<std::string> spent;
  {
    const std::scoped_lock lock(mutex_);
    std::set<std::string> kept(pinned_.begin(), pinned_.end());
    for (const std::string& top : list_tops()) {
      const std::vector<std::string> stack = folder_.stack(top);
      kept.insert(stack.begin(), stack.end());
    }
    for (const std::string& name : folder_.list("layers")) {
      if (!name.ends_with(".json") && !kept.contains(name.substr(0, name.find('.')))) {
        spent.push_back(name);
      }
    }
    // Newest first, so that no layer is ever left without those below it.
    for (const std::string& id : spent | std::views::reverse) {
      const auto layer = read_record<StoredLayer>(folder_.layer_file(id));
      swept.bytes += layer ? layer->bytes : 0;
      swept.leftovers += layer ? 0 : 1;
      if (!dry_run) {
        remove_tree(folder_.layer_file(id));
      }
    }
    if (dry_run || spent.empty()) {
      return swept;
    }
    forget_spent_sources();
  }
  sync_folder(folder_.path("layers"));
  for (const std::string& id : spent) {
    remove_folder_(folder_.layer(id));
  }
  return swept;
}

void LayerStore::forget_spent_sources() const {
  const auto is_kept = [&](const std::string& id) {
    return status_of(folder_.layer_file(id)).has_value();
  };
  for (const std::string& source : folder_.list("sources")) {
    if (std::ranges::none_of(tops_from(source), is_kept)) {
      remove_tree(folder_.path("sources/" + source));
    }
  }
}

std::size_t LayerStore::count_to_merge(const std::vector<std::string>& stack) const {
  if (stack.size() < most_stacked_layers) {
    return 0;
  }
  const auto weight_of = [&](const std::string& id) {
    const auto layer = read_record<StoredLayer>(folder_.layer_file(id)).value_or(StoredLayer());
    return layer.bytes + (layer.entries * 16 * kibibyte);
  };
  std::uint64_t merged = weight_of(stack[0]) + weight_of(stack[1]);
  std::size_t count = 2;
  for (; count < stack.size() && weight_of(stack[count]) <= 2 * merged; ++count) {
    merged += weight_of(stack[count]);
  }
  return count;
}

}  // namespace provost
