#include "execution/providers/local/spare_sandbox.h"

#include "base/log.h"

namespace provost {
namespace {

// It holds a copy of the host's mounts, which keeps an unmounted disk busy.
constexpr std::chrono::seconds idle_life(20);

}  // namespace

SpareSandbox::SpareSandbox(LocalHost& host) : host_(host), folder_(host.options.folder, "spare") {
  replace(nullptr, std::nullopt);
  keeper_ = std::jthread([this](const std::stop_token& stop) { keep_ready(stop); });
}

std::unique_ptr<Sandbox> SpareSandbox::take(const SandboxLimits& limits,
                                            const EnvironmentFolder& destination) {
  const std::scoped_lock lock(mutex_);
  last_limits_ = limits;
  if (!sandbox_ || !sandbox_->is_current(limits)) {
    return nullptr;
  }
  folder_.move_to(destination);
  return std::move(sandbox_);
}

void SpareSandbox::replenish() {
  const std::scoped_lock lock(mutex_);
  is_wanted_ = last_limits_.has_value();
  wanted_.notify_one();
}

void SpareSandbox::keep_ready(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto is_wanted = [&] { return is_wanted_; };
  // The last round, after a stop, clears the folder.
  for (bool is_last = false; !is_last;) {
    const bool was_wanted = sandbox_ ? wanted_.wait_for(lock, stop, idle_life, is_wanted)
                                     : wanted_.wait(lock, stop, is_wanted);
    is_wanted_ = false;
    is_last = stop.stop_requested();
    const auto limits = was_wanted && !is_last ? last_limits_ : std::nullopt;
    std::unique_ptr<Sandbox> sandbox = std::move(sandbox_);
    lock.unlock();
    sandbox = replace(std::move(sandbox), limits);
    lock.lock();
    sandbox_ = std::move(sandbox);
  }
}

// A failure costs only time: the next start does the work itself, and reports what goes wrong.
std::unique_ptr<Sandbox> SpareSandbox::replace(std::unique_ptr<Sandbox> old,
                                               const std::optional<SandboxLimits>& limits) const {
  try {
    if (old && limits && old->is_current(*limits)) {
      return old;
    }
    old.reset();
    folder_.release_host();
    folder_.remove();
    if (!limits) {
      return nullptr;
    }
    // Its folder may move only once the guest has mounted it.
    auto sandbox = std::make_unique<Sandbox>(host_, folder_, *limits);
    if (const std::optional<GuestFailure> failure = sandbox->await_set_up()) {
      throw Error(failure->message);
    }
    return sandbox;
  } catch (const std::exception& error) {
    log_line(std::string("cannot keep a spare sandbox: ") + error.what());
    return nullptr;
  }
}

}  // namespace provost
