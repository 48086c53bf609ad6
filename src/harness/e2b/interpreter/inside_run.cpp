#include "harness/e2b/interpreter/inside_run.h"

#include <csignal>

namespace provost::e2b {

// The clients do not say how long they will wait.
InsideRun::InsideRun(const Asker& asker, const ExecAction& action)
    : asker_(asker),
      operation_(asker.place.submit({.action = action, .timeout = longest_work}, Input::none)) {}

// A cancel would leave the kernel too little time to stop and keep its state.
InsideRun::~InsideRun() {
  if (!operation_->progress().finished) {
    operation_->interrupts().signal(SIGINT);
  }
}

std::string InsideRun::read() {
  constexpr Stream stream = Stream::standard_output;
  const auto has_more = [&](const LiveOperation::Progress& progress) {
    return offset_ < progress.output_bytes[static_cast<std::size_t>(stream)];
  };
  if (!has_more(await_progress(*operation_, asker_.wait, has_more))) {
    return "";
  }
  std::string bytes = operation_->read_output(stream, offset_, 256 * kibibyte);
  offset_ += bytes.size();
  return bytes;
}

}  // namespace provost::e2b
