// One sandbox whose first part is set up ahead of time, which is most of the cost of a start.
//
// It has seen no workspace and run no command, and serves one environment only. A new one is made
// after each clean-up, with the limits last asked for. An idle daemon lets it go.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "execution/providers/local/sandbox.h"

namespace provost {

class SpareSandbox {
 public:
  // Removes what an earlier daemon's spare left.
  explicit SpareSandbox(LocalHost& host);

  // Null unless there is a current one with these limits. Its folder becomes `destination`.
  std::unique_ptr<Sandbox> take(const SandboxLimits& limits, const EnvironmentFolder& destination);

  // In the background.
  void replenish();

 private:
  void keep_ready(const std::stop_token& stop);
  std::unique_ptr<Sandbox> replace(std::unique_ptr<Sandbox> old,
                                   const std::optional<SandboxLimits>& limits) const;

  LocalHost& host_;
  EnvironmentFolder folder_;

  std::mutex mutex_;
  std::condition_variable_any wanted_;
  std::optional<SandboxLimits> last_limits_;
  bool is_wanted_ = false;
  std::unique_ptr<Sandbox> sandbox_;  // while this is null, only the keeper touches `folder_`
  std::jthread keeper_;
};

}  // namespace provost
