#include "harness/living/living_sandbox.h"

namespace provost {

void LivingSandbox::set_paused(bool is_paused) {
  const std::scoped_lock lock(mutex_);
  if (holds_ == 0) {
    is_paused ? environment_->freeze() : environment_->thaw();
  }
  is_paused_ = is_paused;
}

void LivingSandbox::hold() {
  const std::scoped_lock lock(mutex_);
  if (holds_ == 0 && !is_paused_) {
    try {
      environment_->freeze();
    } catch (const std::exception&) {
      environment_->thaw();
      throw;
    }
  }
  ++holds_;
}

void LivingSandbox::let_go() {
  const std::scoped_lock lock(mutex_);
  if (--holds_ == 0 && !is_paused_ && environment_->is_alive()) {
    environment_->thaw();
  }
}

}  // namespace provost
