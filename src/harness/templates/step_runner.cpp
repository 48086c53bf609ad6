#include "harness/templates/step_runner.h"

#include "base/text.h"
#include "contract/approval.h"
#include "contract/image_store.h"
#include "harness/observe.h"

namespace provost {
namespace {

constexpr std::size_t quoted_output = 2 * kibibyte;

void follow_output(LiveOperation& live, const Progress& progress) {
  const std::shared_ptr<const Wakeup> change = live.watch();
  std::array<std::uint64_t, 2> offsets{};
  for (bool is_finished = false; !is_finished; progress.check()) {
    change->clear();
    const LiveOperation::Progress reached = live.progress();
    for (const Stream stream : {Stream::standard_output, Stream::standard_error}) {
      const auto index = static_cast<std::size_t>(stream);
      while (progress.output && offsets.at(index) < reached.output_bytes.at(index)) {
        const std::string bytes = live.read_output(stream, offsets.at(index), 64 * kibibyte);
        if (bytes.empty()) {
          break;
        }
        offsets.at(index) += bytes.size();
        progress.output(bytes);
      }
    }
    is_finished = reached.finished;
    if (!is_finished) {
      wait_readable(change->descriptor(), std::chrono::seconds(1));
    }
  }
}

ErrorKind kind_of_failure(const Operation& operation) {
  if (operation.state == OperationState::denied) {
    return ErrorKind::forbidden;
  }
  return operation.retryable || operation.state == OperationState::unknown ? ErrorKind::unavailable
                                                                           : ErrorKind::invalid;
}

void require_success(const Operation& operation, bool quotes_output) {
  const bool has_passed =
      operation.verdict == Verdict::verified || operation.verdict == Verdict::unverified;
  if (operation.state != OperationState::completed || !operation.result ||
      !operation.result->ending.succeeded() || !has_passed) {
    std::string message = summarize(operation) + " (" + operation.operation_id + ")";
    if (operation.result && quotes_output) {
      for (const OutputExcerpt* output :
           {&operation.result->standard_output, &operation.result->standard_error}) {
        message.append(output->text.empty() ? "" : "\n")
            .append(trim(utf8_suffix(output->text, quoted_output)));
      }
    }
    throw Error(kind_of_failure(operation), message);
  }
  for (const TraceStep& step : operation.trace) {
    if (step.failure) {
      throw Error(*step.failure);
    }
  }
  if (!operation.changes.empty()) {
    throw Error(ErrorKind::invalid, "it wrote to " + std::string(workspace_mount) +
                                        ", which is no part of a template; use another folder");
  }
}

}  // namespace

// A task's environment lasts until its listener has returned, which an operation's own does not.
std::uint64_t run_into_layer(Services& services, Harness& harness, const Identity& caller,
                             Task task, const std::string& layer_key, TmpFolder tmp,
                             const Progress& progress) {
  std::optional<std::uint64_t> size;
  harness.run_task(caller, std::move(task), [&](const TaskStep&, const Submission& submission) {
    LiveOperation& live = *submission.operation;
    try {
      if (const std::optional<std::string> approval_id = live.progress().approval_id) {
        progress.note(waiting_line(*approval_id));
      }
      follow_output(live, progress);
    } catch (const std::exception&) {
      harness.cancel(caller, live.operation_id());
      throw;
    }
    const std::shared_ptr<const Operation> operation = live.wait();
    require_success(*operation, !progress.output);
    const std::string environment_id = operation->environment_id.value();
    services.provider.stop(environment_id);
    size = services.provider.images().keep_layer(layer_key, environment_id, tmp);
  });
  return size.value();
}

}  // namespace provost
