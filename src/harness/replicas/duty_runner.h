// A replica's ear for the others. Ten times a second it looks in the database for what they have
// assigned to it, for changed secrets, and for the operations that it watches.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "base/worker_pool.h"
#include "control/replicas/assignments.h"

namespace provost {

class Dispatcher;
class Harness;
class Succession;

class DutyRunner {
 public:
  DutyRunner(Harness& harness, Dispatcher& dispatcher, const Succession& succession);

  // What is under way goes on, and is waited for by the destructor.
  void stop() { thread_ = {}; }

 private:
  void listen(const std::stop_token& stop);
  void start_waiting_ones();
  void do_own_part(const std::string& request);
  void answer(const std::string& assignment_id, const std::string& request);
  DutyAnswer carry_out(const DutyRequest& request);

  Harness& harness_;
  Dispatcher& dispatcher_;
  const Succession& succession_;
  std::mutex mutex_;
  std::set<std::string> begun_;
  std::set<std::string> begun_early_;
  WorkerPool workers_;
  std::jthread thread_;
};

}  // namespace provost
