// One operation of the code interpreter, followed from its proposal to its outcome.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "harness/e2b/interpreter/interpreter.h"
#include "harness/live_operation.h"

namespace provost::e2b {

class InsideRun {
 public:
  InsideRun(const Asker& asker, const ExecAction& action);
  InsideRun(const InsideRun&) = delete;
  InsideRun& operator=(const InsideRun&) = delete;
  // Interrupts one that has not ended.
  ~InsideRun();

  const std::string& operation_id() const { return operation_->operation_id(); }

  // The next of its standard output, which is stored and redacted. Empty once it has ended.
  std::string read();
  // After that.
  std::shared_ptr<const Operation> outcome() const { return operation_->wait(); }

 private:
  const Asker& asker_;
  std::shared_ptr<LiveOperation> operation_;
  std::uint64_t offset_ = 0;
};

}  // namespace provost::e2b
