#include "harness/templates/layer_claims.h"

namespace provost {

LayerClaims::Hold::~Hold() {
  if (layers_.empty()) {
    return;
  }
  const std::scoped_lock lock(claims_.holds_mutex_);
  for (const std::string& layer : layers_) {
    claims_.held_.erase(claims_.held_.find(layer));
  }
}

void LayerClaims::Hold::add(const std::vector<std::string>& layers) {
  const std::scoped_lock lock(claims_.holds_mutex_);
  for (const std::string& layer : layers) {
    claims_.held_.insert(layer);
    layers_.push_back(layer);
  }
}

LayerClaims::Turn::Turn(LayerClaims& claims, std::string key, const std::function<void()>& check)
    : claims_(claims), key_(std::move(key)) {
  std::unique_lock lock(claims_.turns_mutex_);
  const auto is_free = [&] { return !claims_.turns_.contains(key_); };
  while (!claims_.turn_ended_.wait_for(lock, std::chrono::seconds(1), is_free)) {
    lock.unlock();
    check();
    lock.lock();
  }
  claims_.turns_.insert(key_);
}

LayerClaims::Turn::~Turn() {
  const std::scoped_lock lock(claims_.turns_mutex_);
  claims_.turns_.erase(key_);
  claims_.turn_ended_.notify_all();
}

void LayerClaims::with_held(const std::function<void(const std::set<std::string>&)>& work) {
  const std::scoped_lock lock(holds_mutex_);
  work({held_.begin(), held_.end()});
}

}  // namespace provost
