// The processes of a living environment, between one start and the next stop.
#pragma once

#include <memory>
#include <mutex>

#include "contract/living_environment.h"

namespace provost {

class LivingSandbox {
 public:
  // A bare one only gives Provost's own programs the files of an environment that is not running.
  LivingSandbox(std::unique_ptr<LivingEnvironment> environment, bool is_bare)
      : environment_(std::move(environment)), is_bare_(is_bare) {}

  LivingEnvironment& environment() const { return *environment_; }
  bool is_bare() const { return is_bare_; }

  // It is frozen while it is paused or anybody holds it.
  void set_paused(bool is_paused);
  void hold();
  void let_go();

 private:
  std::unique_ptr<LivingEnvironment> environment_;
  bool is_bare_;
  std::mutex mutex_;
  std::size_t holds_ = 0;
  bool is_paused_ = false;
};

}  // namespace provost
